"""From the user's files to training and held-out pairs. All checks come before any download."""

import logging
import random
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from qmkit.export.examples import MAX_PAIRS, Examples
from qmkit.export.weights import Floats
from qmkit.files.faq import Faq
from qmkit.files.training import TrainingFile
from qmkit.search.corpus import Corpus, LabelledQueries
from qmkit.train import data
from qmkit.train.holdout import hold_out
from qmkit.train.mining import Groups, Wordings

_ROUGH_PAIRS = 100

_log = logging.getLogger("qmkit")


class Split(NamedTuple):
    """Training and held-out pairs, and the training data as groups if the group loss suits it."""

    train: Examples
    held_out: Examples
    groups: Groups | None


class Sources:
    """A training file and perhaps a dev file, each of labelled pairs or of groups.

    Attributes:
        digest: The same for the same content, however it was saved.
        mined: Whether the held-out non-matches are mined.
        has_dev: Whether they come from a dev file.
    """

    def __init__(self, files: list[tuple[str, TrainingFile]]) -> None:
        self.digest = data.digest(*((f.pairs, f.labels, f.faq or f.groups) for _, f in files))
        self.has_dev = len(files) > 1
        self._name = files[0][0]
        self._train = _check(*files[0], data.MIN_PAIRS)
        self._dev = _check(*files[1], 2 * data.MIN_OF_EACH) if self.has_dev else None
        self.mined = isinstance(self._dev or self._train, Wordings)
        self._remove_overlap()

    def split(self, embed: Callable[[list[str]], Floats], seed: int) -> Split:
        """Return the training and the held-out data. ``embed`` is called only for groups."""
        train, dev, groups = self._train, self._dev, None
        if isinstance(train, Wordings) or isinstance(dev, Wordings):
            _log.info("mining hard non-matches with the base model")
            if isinstance(dev, Wordings):
                self._dev = dev = dev.mine(embed, [], seed)[0]
            if isinstance(train, Wordings):
                variants = [] if dev else train.choose_held_out(seed)
                groups = train.for_group_loss(variants, dev.pairs if dev else [])
                self._train, held = train.mine(embed, variants, seed)
                self._dev = dev = dev or held
                data.require_enough(self._name, self._train, data.MIN_OF_EACH, each=2)
                data.require_enough(f"the held-out part of {self._name}", dev, 2, each=1)
            self._remove_overlap()
        assert isinstance(self._train, Examples) and not isinstance(dev, Wordings)
        train, held = (self._train, dev) if dev else hold_out(self._train, seed)
        if len(held.pairs) > MAX_PAIRS:
            chosen = random.Random(seed).sample(range(len(held.pairs)), MAX_PAIRS)
            held = held.select(np.isin(np.arange(len(held.pairs)), chosen))
        _log.info(
            f"{len(train.pairs):,} pairs to train on ({train.labels.mean():.0%} matches) and "
            f"{len(held.pairs):,} held out, of which {data.count_shared_questions(train, held):,} "
            "share a question with training"
        )
        if len(held.pairs) < _ROUGH_PAIRS:
            _log.info("with so few held out, the threshold will be rough; more data or --dev helps")
        return Split(train, held, groups)

    def _remove_overlap(self) -> None:
        if isinstance(self._train, Examples) and isinstance(self._dev, Examples):
            self._train = data.without_overlap(self._train, self._dev)
            name = f"{self._name}, less the pairs that are also in the dev file,"
            data.require_enough(name, self._train, 2 * data.MIN_OF_EACH)


def _answers(faq: Faq) -> list[str]:
    """Return for each entry the text of its answer that search learns from, or else nothing."""
    corpus, count = Corpus.of(faq, LabelledQueries()), len(faq.wordings)
    rows = corpus.answers.tolist()
    texts = dict(zip(rows[count:], corpus.texts[count:], strict=True))
    return [texts.get(row, "") for row in dict.fromkeys(rows[:count])]


def _check(name: str, file: TrainingFile, least: int) -> Examples | Wordings:
    _log.info("%s: %s", name, "; ".join(file.notes))
    if file.groups:
        return Wordings(name, file.groups, _answers(file.faq) if file.faq else [])
    examples = data.without_repeats(name, file.pairs, file.labels)
    data.require_enough(name, examples, least)
    return examples
