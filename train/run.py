"""A run, from checked data to a written checkpoint. This is where torch is first needed."""

import logging
import tempfile
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import torch
from accelerate import Accelerator

from qmkit.atomic import whole_folder
from qmkit.export import record
from qmkit.export.checkpoint import Checkpoint
from qmkit.export.examples import Examples
from qmkit.export.text import longest_input
from qmkit.export.weights import Floats
from qmkit.model import conflict_weights, fitting
from qmkit.model.calibration import Calibration
from qmkit.model.manifest import Kind, checksums, write_json
from qmkit.model.seen import Seen, fingerprints
from qmkit.progress import progress_bar
from qmkit.scoring.scorer import compare_all, network_inputs
from qmkit.text.tagger import DICTIONARY, Tagger
from qmkit.text.tokenizer import Tokenizer
from qmkit.train import saving
from qmkit.train.base import text_rules, width_of
from qmkit.train.loop import Loop
from qmkit.train.models.build import build_model
from qmkit.train.models.common import PairModel
from qmkit.train.models.questions import QuestionModel
from qmkit.train.models.siamese import Siamese
from qmkit.train.settings import Choices, Settings, settle
from qmkit.train.sources import Sources
from qmkit.train.workspace import Workspace

_MINING_BATCH = 128
_CONFLICT_SAMPLE = 50_000
_TAGGED_SAMPLE = 20_000

_log = logging.getLogger("qmkit")


class Trained(NamedTuple):
    """A model with its best weights, and how it did on the held-out pairs."""

    model: PairModel
    settings: Settings
    aucs: dict[int, float]
    raw: Floats
    calibration: Calibration


def _prepared(model: PairModel, examples: Examples) -> Examples:
    """Return the pairs as the model will read them when it scores."""
    read, *_ = compare_all(model.tokenizer, examples.pairs)
    return replace(examples, pairs=list(map(model.tokenizer.rules.prepare, read)))


def _conflict_weights(model: PairModel, train: Examples) -> conflict_weights.Weights:
    """Return how often training pairs with each conflict match, beside all of them.

    The held-out pairs refine that, but alone they may hold too few conflicts to tell.
    """
    step = len(train.pairs) // _CONFLICT_SAMPLE + 1
    _, findings, _ = compare_all(model.tokenizer, train.pairs[::step])
    labels = train.labels[::step]
    return conflict_weights.learn(np.full(len(labels), labels.mean()), findings, labels, {})


@dataclass(frozen=True, slots=True)
class Run:
    """One process's part in a run. Only the main process writes."""

    choices: Choices
    job: dict[str, Any]
    base: Checkpoint
    dictionary: str | None
    workspace: Workspace
    accelerator: Accelerator

    def train(self, sources: Sources) -> Calibration:
        """Train, calibrate and write the checkpoint."""
        train, held_out = self.split(sources)
        settings = self.settle(self.choices, len(train.pairs))
        model = self.new_model(settings, train)
        _log.info("%s on %s: %s", settings.architecture, self.base.name, settings)
        trained = self.fit(model, settings, _prepared(model, train), held_out, self.workspace.state)
        if self.accelerator.is_main_process:
            with whole_folder(self.workspace.target, replace=True) as folder:
                described = self.write(folder, trained, train, held_out, Seen())
                described = msgspec.structs.replace(described, mined=sources.mined)
                write_json(folder / record.RECORD, described)
                self.workspace.check_target()  # It may have changed while we worked.
        return trained.calibration

    def split(self, sources: Sources) -> tuple[Examples, Examples]:
        """Return the training and the held-out pairs."""
        return sources.split(self._embed, self.choices.seed)

    def settle(self, choices: Choices, pairs: int) -> Settings:
        """Complete the choices for this base and this many pairs."""
        return settle(choices, pairs, width_of(self.base), longest_input(self.base))

    def new_model(self, settings: Settings, train: Examples) -> PairModel:
        """Return the untrained model, on its device."""
        tokenizer = self._tokenizer(settings, train)
        torch.manual_seed(settings.seed)
        return build_model(settings, self.base, tokenizer).to(self.accelerator.device)

    def fit(
        self,
        model: PairModel,
        settings: Settings,
        train: Examples,
        held_out: Examples,
        state: Path,
        targets: Floats | None = None,
    ) -> Trained:
        """Train on normalized pairs, with any ``targets`` in place of labels, and calibrate."""
        sides = train, _prepared(model, held_out)
        with ExitStack() as stack:
            self._get_ready(model, settings, sides, stack)
            loop = Loop(model, settings, self.accelerator, *sides, targets)
            progress, raw = loop.run(state, self.job, resume=self.workspace.resume)
        read, findings, _ = compare_all(model.tokenizer, held_out.pairs)
        calibration = fitting.refit(
            None,
            raw,
            read,
            held_out.labels,
            settings.kind,
            None,
            "held-out pairs",
            findings,
            _conflict_weights(model, train),
        )
        return Trained(model, settings, progress.aucs, raw, calibration)

    def write(
        self, folder: Path, trained: Trained, train: Examples, held_out: Examples, earlier: Seen
    ) -> record.Record:
        """Write all of a checkpoint but its record, and return that."""
        saving.save_model(trained.model, self.base, folder)
        saving.save_held_out(held_out, folder)
        seen = Seen(*(fingerprints(side.pairs) for side in (train, held_out)))
        self.base.seen().plus(earlier).plus(seen).write(folder)
        self._write_dictionary(folder)
        return record.Record(
            format=record.FORMAT,
            architecture=trained.settings.architecture,
            kind=trained.settings.kind,
            base=self.base.origin(None),
            text=trained.model.tokenizer.rules,
            calibration=trained.calibration,
            job=self.job | {"settings": trained.settings},
            held_out_auc=trained.aucs,
            checksums=checksums(folder),
        )

    def _write_dictionary(self, folder: Path) -> None:
        if self.dictionary:
            (folder / DICTIONARY).write_text(self.dictionary, "utf-8")

    def _tokenizer(self, settings: Settings, train: Examples | None) -> Tokenizer:
        """Return the tokenizer that will also score, knowing the tags of the training pairs."""
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            rules = text_rules(self.base, settings, folder)
            self._write_dictionary(folder)
            if settings.tags and train:
                tagger = Tagger(folder / DICTIONARY)
                pairs = map(rules.prepare, train.pairs[:: len(train.pairs) // _TAGGED_SAMPLE + 1])
                texts = (text for pair in pairs for text in pair)
                counts = Counter(
                    tag for text in texts for tag in tagger.tag(text, rules.max_length)
                )
                # The rarest stay unknown, so that the model learns what to do with an unknown tag.
                known = [tag for tag, count in counts.items() if count > 2] or ["x"]
                rules = msgspec.structs.replace(rules, tags=tuple(sorted(known)))
            return Tokenizer(folder, rules)

    def _get_ready(
        self, model: PairModel, settings: Settings, sides: Sequence[Examples], stack: ExitStack
    ) -> None:
        """Cache a frozen base's states, or else narrow its word table until ``stack`` closes."""
        tokenizer, pairs = model.tokenizer, [pair for side in sides for pair in side.pairs]
        kind: Kind = "cross" if settings.reads_both else "sentence"
        items = {item for pair in pairs for item in network_inputs(kind, pair)}
        ids, cut = set(tokenizer.rules.template.middle), 0
        for item in items:
            tokens = tokenizer.encode(item)
            cut += tokens.cut
            ids.update(tokens.ids)
            if tokens.cut and not isinstance(item, str):  # It is cut otherwise when swapped.
                ids.update(tokenizer.encode(item[::-1]).ids)
        if cut:
            _log.info(f"{cut:,} inputs are cut to {settings.max_length} tokens (--max-length)")
        if isinstance(model, QuestionModel) and settings.freeze_base:
            texts = {text for pair in pairs for text in pair}
            with self._bar(len(texts)) as advance, self.accelerator.autocast():
                model.cache(texts, self.workspace.folder, advance)
        else:
            stack.enter_context(model.encoder.only_words(ids))

    @torch.no_grad()
    def _embed(self, texts: list[str]) -> Floats:
        """Return the untrained base's unit vector for each text."""
        settings = self.settle(Choices(), len(texts))
        model = build_model(settings, self.base, self._tokenizer(settings, None))
        assert isinstance(model, Siamese)
        model.to(self.accelerator.device).eval()
        vectors = np.empty((len(texts), model.encoder.width), np.float32)
        order = np.argsort([len(text) for text in texts], kind="stable")
        with self._bar(len(texts)) as advance, self.accelerator.autocast():
            for batch in np.array_split(order, -(-len(texts) // _MINING_BATCH)):
                found = model.embed([texts[position] for position in batch])
                vectors[batch] = torch.nn.functional.normalize(found).cpu().numpy()
                advance(len(batch))
        return vectors

    def _bar(self, total: int) -> Any:
        hidden = not self.accelerator.is_main_process
        return progress_bar(total, "Encoding", hidden=hidden)
