"""Training ever smaller students, and keeping the last that is good enough.

Each finished student is a checkpoint in the workspace, so that a stopped run goes on from there.
"""

import logging
import math
import random
import shutil
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import torch

from qmkit.atomic import whole_folder
from qmkit.errors import QmError
from qmkit.export.checkpoint import Checkpoint, open_checkpoint
from qmkit.export.examples import Examples
from qmkit.export.record import RECORD, Distilled
from qmkit.model import fitting
from qmkit.model.calibration import Calibration
from qmkit.model.manifest import write_json
from qmkit.scoring.scorer import network_inputs
from qmkit.text.tokenizer import Tokens
from qmkit.train.data import NORMALIZER
from qmkit.train.distill import grades
from qmkit.train.distill.lessons import ENOUGH_PAIRS, more_pairs
from qmkit.train.distill.plan import Plan
from qmkit.train.distill.pupil import Pupil
from qmkit.train.distill.shapes import Shape, shape_of
from qmkit.train.distill.shrink import TOKENS_PER_UNIT, shrink
from qmkit.train.distill.teacher import Asker, Outputs, rows
from qmkit.train.models.common import PairModel
from qmkit.train.models.siamese import Siamese
from qmkit.train.objectives import PairObjective
from qmkit.train.run import Run, prepare
from qmkit.train.settings import Settings
from qmkit.train.sources import Sources

_LABEL_SHARE = 0.5
"""Of a labelled pair's target. The rest is the teacher's score."""
_STUDENT_RATE = 4
"""How much faster than a pretrained model a student learns. It has far to go, and a steady aim."""

_log = logging.getLogger("qmkit")


class _Student(NamedTuple):
    checkpoint: Checkpoint
    shape: Shape
    loss: float


class School:
    """One distillation."""

    def __init__(
        self,
        run: Run,
        plan: Plan,
        sources: Sources,
        unlabelled: list[str],
        threads: int | None,
    ) -> None:
        teaching = plan.teaching
        self._run, self._plan, self._allowance = run, plan, teaching.allowance
        if teaching.layers:
            self._allowance = math.inf
        self._mined = sources.mined
        train, held_out, _ = run.split(sources)
        self._train, self._held_out = grades.unseen_by(plan.teacher, train, held_out)
        labelled, held = (
            [(NORMALIZER.apply(a), NORMALIZER.apply(b)) for a, b in side.pairs]
            for side in (self._train, self._held_out)
        )
        questions = filter(None, map(NORMALIZER.apply, unlabelled))
        pairs = labelled + more_pairs(labelled, questions, held, plan.choices.seed)
        _log.info(f"the teacher scores those, and {len(pairs) - len(labelled):,} mined pairs")
        self._asker = Asker(pairs, self._held_out.pairs, run.accelerator.device.type, threads)
        self._guidance = outputs = self._ask(teaching.teacher, "teacher", teaching.match_label)
        held_out, kind = self._held_out, plan.teacher.kind
        curves = fitting.refit(None, outputs.held_out, held_out.pairs, held_out.labels, kind, None)
        self._teacher = grades.grade(outputs.held_out, curves, held_out)
        _log.info("teacher, %s: %s", shape_of(plan.teacher.config), self._teacher)
        self._targets = np.nan_to_num(curves.apply(outputs.lessons, pairs), nan=0.5)
        own = self._targets[: len(labelled)]
        own += _LABEL_SHARE * (self._train.labels - own)
        self._lessons = Examples(pairs, self._targets >= 0.5)

    def teach(self) -> Calibration:
        """Write the smallest student within the allowance, and return its calibration."""
        plan, tried = self._plan, list[_Student]()
        guide, whole, up = plan.base, shape_of(plan.base.config), plan.up
        if plan.needs_guide:
            first = self._student(plan.base, whole)
            guide = first.checkpoint
            if whole.work < shape_of(plan.teacher.config).work:
                tried.append(first)
            if first.loss > self._allowance:
                up = []  # They would be cut from a guide that is already too poor.
            if guide.kind == "sentence":
                self._guidance = self._ask(str(guide.root), "guide")
        parent = guide
        for shape in plan.down:
            tried.append(self._student(parent, shape))
            if tried[-1].loss > self._allowance:
                break
            parent = tried[-1].checkpoint
        for shape in up if parent is guide else []:
            tried.append(self._student(guide, shape))
            if tried[-1].loss <= self._allowance:
                break
        good = [student for student in tried if student.loss <= self._allowance]
        if not good:
            best = min(tried, key=lambda student: student.loss)
            raise QmError(
                f"no student came within {self._allowance:g} points of the teacher; add questions "
                f"with --unlabelled, or take the closest, {best.shape}, by repeating this command "
                f"with --resume --allowance {best.loss:g}"
            )
        return self._graduate(min(good, key=lambda student: student.shape.work))

    def _ask(self, source: str, name: str, match_label: str | None = None) -> Outputs:
        with self._run.accelerator.main_process_first():
            return self._asker.outputs(source, self._run.workspace.steps / name, match_label)

    def _student(self, parent: Checkpoint, shape: Shape) -> _Student:
        """Return the student of a shape, training it unless an earlier run did."""
        folder = self._run.workspace.steps / f"{shape.layers}x{shape.units}"
        if not folder.exists():
            self._train_student(replace(self._run, base=parent), shape, folder)
        self._run.accelerator.wait_for_everyone()
        checkpoint = open_checkpoint(str(folder))
        assert checkpoint.record and checkpoint.record.distilled
        found = checkpoint.record.distilled.student
        loss, work = grades.loss(self._teacher, found), shape_of(self._plan.teacher.config).work
        _log.info(
            f"student, {shape}: {found}; it does {shape.work / work:.0%} of the teacher's work, "
            f"and is {abs(loss):g} points {'behind' if loss > 0 else 'ahead'}"
        )
        return _Student(checkpoint, shape, loss)

    def _train_student(self, run: Run, shape: Shape, folder: Path) -> None:
        choices, lessons = run.choices, self._lessons
        cut = shape != shape_of(run.base.config)
        settings = run.settle(choices, len(lessons.pairs))
        # Mined pairs stand in for further epochs.
        mostly_mined = len(lessons.pairs) >= max(ENOUGH_PAIRS, 2 * len(self._train.pairs))
        if choices.epochs is None and mostly_mined:
            settings = msgspec.structs.replace(settings, epochs=1)
        if choices.learning_rate is None and cut:
            rate = _STUDENT_RATE * settings.learning_rate
            settings = msgspec.structs.replace(settings, learning_rate=rate)
        _log.info("training %s: %s", shape, settings)
        model = run.new_model(settings, lessons)
        if cut:
            shrink(model.encoder, shape, self._sample(model, settings, shape_of(run.base.config)))
            for module in model.modules():  # It is far from fitting its lessons too well.
                if isinstance(module, torch.nn.Dropout):
                    module.p = 0
            if isinstance(model, Siamese):
                model = Pupil(model, rows(lessons.pairs), self._guidance.vectors)
        state = folder.with_suffix(".state")
        objective = PairObjective(model, settings, lessons, self._targets)
        trained = run.fit(objective, prepare(model, self._train).weights, self._held_out, state)
        if run.accelerator.is_main_process:
            teacher, base = self._plan.teacher, self._plan.base
            own = grades.grade(trained.raw, trained.calibration, self._held_out)
            with whole_folder(folder, replace=False) as draft:
                described = run.write(draft, trained, self._train, self._held_out, teacher.seen())
                described = msgspec.structs.replace(
                    described,
                    base=base.record.base if base.record else base.origin(None),
                    mined=self._mined,
                    distilled=Distilled(teacher.origin(None), self._teacher, own),
                )
                write_json(draft / RECORD, described)
            state.unlink()

    def _sample(self, model: PairModel, settings: Settings, parent: Shape) -> list[Tokens]:
        """Return random inputs, as many as `shrink` needs."""
        pairs, sample, size = self._lessons.pairs, [], 0
        for pair in random.Random(settings.seed).sample(pairs, len(pairs)):
            sample.append(model.tokenizer.encode(network_inputs(settings.kind, pair)[0]))
            if (size := size + len(sample[-1].ids)) >= TOKENS_PER_UNIT * parent.units:
                break
        return sample

    def _graduate(self, student: _Student) -> Calibration:
        run, record = self._run, student.checkpoint.record
        assert record
        _log.info("keeping the student with %s", student.shape)
        run.accelerator.wait_for_everyone()  # The workspace is about to go.
        if run.accelerator.is_main_process:
            with whole_folder(run.workspace.target, replace=True) as folder:
                shutil.copytree(student.checkpoint.root, folder, dirs_exist_ok=True)
                job = record.job | run.job  # A resumed run may have another allowance.
                write_json(folder / RECORD, msgspec.structs.replace(record, job=job))
                run.workspace.check_target()
        return record.calibration
