"""A model and its further encoders, reading the same pairs."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, tee
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qmkit.gml.space import pair_vectors
from qmkit.model.calibration import sigmoid
from qmkit.model.seen import Seen
from qmkit.scoring.batches import pair_windows
from qmkit.scoring.model import Model
from qmkit.scoring.nearest import Vectors
from qmkit.scoring.scorer import Compared, Pair


class Reading(NamedTuple):
    """One window. Its lists have an entry for each encoder, and a row for each of ``pairs``."""

    plain: Compared
    """What the first encoder made of the whole window."""
    present: NDArray[np.bool_]
    pairs: list[Pair]
    """Those that have two questions."""
    texts: list[Pair]
    """The same, as the encoders read them."""
    scores: list[NDArray[np.float32]]
    """Without the conflicts, which have their effect after GML."""
    vectors: list[Vectors]


class Panel:
    """Encoders, the first of which is the model that was asked for."""

    def __init__(self, models: Sequence[Model]) -> None:
        self.models = models

    def read(self, windows: Iterable[Sequence[Pair]]) -> Iterator[Reading]:
        """Score each window with every encoder."""
        first, *further = self.models
        own, *copies = tee(first.compare(windows), len(self.models))
        streams = [
            model.run(each.texts for each in copy)
            for model, copy in zip(further, copies, strict=True)
        ]
        for plain, *others in zip(own, *streams, strict=True):
            outputs, present = [plain.outputs, *others], ~np.isnan(plain.log_odds)
            pairs, texts = (list(compress(each, present)) for each in (plain.window, plain.texts))
            scores = [sigmoid(plain.log_odds[present]).astype(np.float32)]
            for model, found in zip(further, others, strict=True):
                scores.append(model.manifest.calibration.apply(found.raw[present], texts))
            vectors = [pair_vectors(found.vectors) for found in outputs]
            yield Reading(plain, present, pairs, texts, scores, vectors)

    def embed_words(self, words: Sequence[str], spaces: Sequence[int]) -> Vectors:
        """Return vectors by which to cluster keywords, from a sentence encoder if there is one."""
        able = [self.models[encoder] for encoder in spaces] or self.models
        best = min(able, key=lambda model: model.manifest.kind == "cross")
        windows = pair_windows((word, word) for word in words) if words else [[]]
        found = list(best.run(windows, any_language=True))  # A question may borrow a foreign word.
        if spaces:
            return np.concatenate([pair_vectors(each.vectors) for each in found])
        return np.concatenate([each.raw for each in found])[:, None]

    def was_trained_on(self, pairs: Sequence[Pair]) -> NDArray[np.bool_]:
        """Return which pairs any of the encoders was trained on."""
        found = np.zeros(len(pairs), np.bool_)
        for model in self.models:
            found |= Seen.read(model.folder).find(pairs, model.manifest.text.normalizer)[0]
        return found
