"""A model and its further encoders, reading the same pairs."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import tee
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qmkit.gml.space import pair_vectors
from qmkit.model.seen import Seen
from qmkit.scoring.model import Model
from qmkit.scoring.nearest import Vectors
from qmkit.scoring.scorer import Pair, Scored


class Reading(NamedTuple):
    """One window. Its lists have an entry for each encoder, and a row for each of ``pairs``."""

    plain: Scored
    """What the first encoder made of the whole window."""
    present: NDArray[np.bool_]
    pairs: list[Pair]
    """Those that have two questions."""
    scores: list[NDArray[np.float32]]
    vectors: list[Vectors]


class Panel:
    """Encoders, the first of which is the model that was asked for."""

    def __init__(self, models: Sequence[Model], *, any_language: bool = False) -> None:
        self.models, self._any_language = models, any_language

    def read(self, windows: Iterable[Sequence[Pair]]) -> Iterator[Reading]:
        """Score each window with every encoder."""
        own, *copies = tee(windows, len(self.models) + 1)
        streams = [
            model.with_outputs(copy, any_language=self._any_language)
            for model, copy in zip(self.models, copies, strict=True)
        ]
        for window, *found in zip(own, *streams, strict=True):
            plain = found[0][0]
            present = ~np.isnan(plain.scores)
            pairs = [pair for pair, kept in zip(window, present.tolist(), strict=True) if kept]
            scores = [scored.scores[present] for scored, _ in found]
            yield Reading(plain, present, pairs, scores, [pair_vectors(each) for _, each in found])

    def for_words(self, spaces: Sequence[int]) -> Panel:
        """Return the encoder that clusters keywords: a sentence encoder if there is one."""
        able = [self.models[encoder] for encoder in spaces] or self.models
        best = min(able, key=lambda model: model.manifest.kind == "cross")
        return Panel([best], any_language=True)  # A question may borrow a foreign word.

    def was_trained_on(self, pairs: Sequence[Pair]) -> NDArray[np.bool_]:
        """Return which pairs any of the encoders was trained on."""
        found = np.zeros(len(pairs), np.bool_)
        for model in self.models:
            found |= Seen.read(model.folder).find(pairs, model.manifest.text.normalizer)[0]
        return found
