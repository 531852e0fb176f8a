"""A run, from checked data to a written checkpoint. This is where torch is first needed."""

import logging
import tempfile
from collections import Counter
from collections.abc import Set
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
from qmkit.model.manifest import checksums, write_json
from qmkit.model.seen import Seen, fingerprints
from qmkit.progress import progress_bar
from qmkit.scoring.scorer import compare_all
from qmkit.text.tagger import DICTIONARY, Tagger
from qmkit.text.tokenizer import Item, Tokenizer
from qmkit.train import saving
from qmkit.train.base import text_rules, width_of
from qmkit.train.loop import Loop
from qmkit.train.mining import Groups
from qmkit.train.models.build import build_model
from qmkit.train.models.common import PairModel
from qmkit.train.models.questions import QuestionModel
from qmkit.train.models.siamese import Siamese
from qmkit.train.objectives import GroupObjective, Objective, PairObjective
from qmkit.train.settings import Choices, Loss, Settings, settle
from qmkit.train.sources import Sources, Split
from qmkit.train.workspace import Workspace

_MINING_BATCH = 128
_TAGGED_SAMPLE = 20_000

_log = logging.getLogger("qmkit")


class Trained(NamedTuple):
    """A model with its best weights, and how it did on the held-out pairs."""

    model: PairModel
    settings: Settings
    aucs: dict[int, float]
    raw: Floats
    calibration: Calibration


class Prepared(NamedTuple):
    """Pairs as the model will read them when it scores, and the conflicts found in each."""

    examples: Examples
    findings: conflict_weights.Findings

    @property
    def weights(self) -> conflict_weights.Weights:
        """How often the pairs with each conflict match, beside all of them.

        The held-out pairs refine that, but alone they may hold too few conflicts to tell.
        """
        labels = self.examples.labels
        expected = np.full(len(labels), labels.mean())
        return conflict_weights.learn(expected, self.findings, labels, {})


def prepare(model: PairModel, examples: Examples) -> Prepared:
    """Compare pairs as they were written, since normalizing loses the case of a unit."""
    read, findings, _ = compare_all(model.tokenizer, examples.pairs)
    pairs = list(map(model.tokenizer.rules.prepare, read))
    return Prepared(replace(examples, pairs=pairs), findings)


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
        train, held_out, groups = self.split(sources)
        if groups and self.choices.architecture == "siamese" and not self.choices.preset:
            objective: Objective = self._group_objective(groups, has_dev=sources.has_dev)
            prepared = prepare(objective.model, train)
        else:
            settings = self.settle(self.choices, len(train.pairs))
            model = self.new_model(settings, train)
            prepared = prepare(model, train)
            objective = PairObjective(model, settings, prepared.examples)
        _log.info("%s on %s: %s", self.choices.architecture, self.base.name, objective.settings)
        trained = self.fit(objective, prepared.weights, held_out, self.workspace.state)
        if self.accelerator.is_main_process:
            with whole_folder(self.workspace.target, replace=True) as folder:
                described = self.write(folder, trained, train, held_out, Seen())
                described = msgspec.structs.replace(described, mined=sources.mined)
                write_json(folder / record.RECORD, described)
                self.workspace.check_target()  # It may have changed while we worked.
        return trained.calibration

    def split(self, sources: Sources) -> Split:
        """Return the training and the held-out data."""
        return sources.split(self._embed_untrained, self.choices.seed)

    def settle(self, choices: Choices, examples: int, loss: Loss = "pairs") -> Settings:
        """Complete the choices for this base and this many pairs or wordings."""
        return settle(choices, examples, width_of(self.base), longest_input(self.base), loss)

    def new_model(self, settings: Settings, train: Examples | None) -> PairModel:
        """Return the untrained model, on its device."""
        tokenizer = self._tokenizer(settings, train)
        torch.manual_seed(settings.seed)
        return build_model(settings, self.base, tokenizer).to(self.accelerator.device)

    def fit(
        self,
        objective: Objective,
        conflicts: conflict_weights.Weights,
        held_out: Examples,
        state: Path,
    ) -> Trained:
        """Train, and calibrate starting from the training pairs' weights of ``conflicts``."""
        model, settings = objective.model, objective.settings
        held, findings = prepare(model, held_out)
        with ExitStack() as stack:
            self._get_ready(model, settings, [*objective.inputs, *held.pairs], stack)
            loop = Loop(objective, self.accelerator, held)
            progress, raw = loop.run(state, self.job, resume=self.workspace.resume)
        calibration = fitting.refit(
            None,
            raw,
            held.pairs,
            held.labels,
            settings.kind,
            None,
            "held-out pairs",
            findings,
            conflicts,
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

    def _group_objective(self, groups: Groups, *, has_dev: bool) -> GroupObjective:
        _log.info(
            f"the group loss takes the place of those training pairs: {len(groups.texts):,} "
            f"wordings and answers in {groups.numbers.max() + 1:,} groups"
        )
        settings = self.settle(self.choices, len(groups.texts), "groups")
        if not (has_dev or self.choices.patience):
            # The AUC of a few mined pairs says too little about ranking to choose the weights.
            settings = msgspec.structs.replace(settings, patience=0, keep_best=False)
        model = self.new_model(settings, None)
        assert isinstance(model, Siamese)
        return GroupObjective(model, settings, groups, self._embed(model, groups.texts))

    def _get_ready(
        self, model: PairModel, settings: Settings, inputs: list[tuple[str, ...]], stack: ExitStack
    ) -> None:
        """Cache a frozen base's states, or else narrow its word table until ``stack`` closes."""
        tokenizer, texts = model.tokenizer, {text for own in inputs for text in own}
        items: Set[Item] = {(a, b) for a, b in inputs} if settings.reads_both else texts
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
            with self._bar(len(texts)) as advance, self.accelerator.autocast():
                model.cache(texts, self.workspace.folder, advance)
        else:
            stack.enter_context(model.encoder.only_words(ids))

    def _embed_untrained(self, texts: list[str]) -> Floats:
        model = self.new_model(self.settle(Choices(), len(texts)), None)
        assert isinstance(model, Siamese)
        return self._embed(model, texts)

    @torch.no_grad()
    def _embed(self, model: Siamese, texts: list[str]) -> Floats:
        """Return a unit vector for each normalized text."""
        model.eval()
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
