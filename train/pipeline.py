"""Training from end to end. Whatever can be refused is refused before torch or a model loads."""

import importlib.util
import logging
import os
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import asdict

from qmkit.errors import InputError, QmError
from qmkit.export.checkpoint import open_checkpoint
from qmkit.files.layout import KEY_MARK
from qmkit.files.questions import read_questions
from qmkit.files.training import read_training
from qmkit.scoring.threshold import threshold_text
from qmkit.train.data import digest
from qmkit.train.dictionary import read_dictionary
from qmkit.train.distill.plan import Teaching, make_plan
from qmkit.train.settings import Choices
from qmkit.train.sources import Sources
from qmkit.train.workspace import Workspace

_NEEDED = "torch", "transformers", "accelerate", "PIL", "noto_cjk_sans_otc"

_log = logging.getLogger("qmkit")


class Files(NamedTuple):
    """The user's files, and how to read the tables among them."""

    train: Path
    dev: Path | None = None
    dictionary: Path | None = None
    groups: bool = False
    columns: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    unlabelled: Path | None = None

    def read(self) -> Sources:
        """Read and check the tables."""
        tables = [(self.train, self.columns)]
        if self.dev:
            # The columns of groups would pass over a dev file's labels.
            of_groups = self.groups or KEY_MARK in (self.columns or "")
            tables.append((self.dev, None if of_groups else self.columns))
        read = partial(read_training, groups=self.groups, encoding=self.encoding, sheet=self.sheet)
        return Sources([(str(path), read(path, columns=columns)) for path, columns in tables])

    def read_unlabelled(self) -> list[str]:
        """Read the unlabelled questions, if there are any."""
        if not self.unlabelled:
            return []
        questions, notes = read_questions(self.unlabelled, self.encoding)
        _log.info("%s: %s", self.unlabelled, "; ".join(notes))
        return questions


def train(
    files: Files,
    choices: Choices,
    target: Path,
    *,
    teaching: Teaching | None = None,
    resume: bool = False,
    force: bool = False,
    device: str = "auto",
    threads: int | None = None,
    mixed: bool = True,
) -> None:
    """Write a checkpoint. Under ``accelerate launch``, every process calls this."""
    main = int(os.environ.get("RANK", 0)) == 0
    if not main:
        _log.setLevel(logging.ERROR)
    if files.dictionary and (choices.architecture != "imaf" or choices.tags is False):
        raise InputError("--dictionary is for IMAF's part-of-speech stream; add --arch imaf")
    sources, unlabelled = files.read(), files.read_unlabelled()
    dictionary = read_dictionary(files.dictionary) if files.dictionary else None
    job = {"data": sources.digest, "dictionary": digest(dictionary), **asdict(choices)}
    job |= teaching.job(unlabelled) if teaching else {}
    workspace = Workspace(target, resume=resume, force=force)
    if workspace.is_done(job):
        _log.info("%s is already finished", target)
        return
    models = [Path(choices.base_name), Path(teaching.teacher) if teaching else None]
    workspace.refuse_inputs(files.train, files.dev, files.dictionary, files.unlabelled, *models)
    if missing := [name for name in _NEEDED if not importlib.util.find_spec(name)]:
        raise QmError(f"training needs {missing[0]}; install qmkit with its [train] extra")
    with workspace.claim() if main else nullcontext():
        plan = make_plan(teaching, choices) if teaching else None
        base = plan.base if plan else open_checkpoint(choices.base_name)
        from qmkit.train import hardware
        from qmkit.train.distill.school import School
        from qmkit.train.run import Run

        with hardware.start(device, threads, mixed=mixed) as accelerator:
            run = Run(
                plan.choices if plan else choices, job, base, dictionary, workspace, accelerator
            )
            if plan:
                if main:
                    workspace.start_steps(job)
                calibration = School(run, plan, sources, unlabelled, threads).teach()
            else:
                calibration = run.train(sources)
    _log.info("threshold %s, from %s", threshold_text(calibration.threshold), calibration.fitted_on)
    _log.info("wrote %s; qm-export --quantize makes a model of it", target)
