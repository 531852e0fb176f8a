"""Which factors a graph has, in what order, and what is believed of each before any evidence."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qmkit.gml.keywords import KEYWORD_FACTORS, WORDING_FEATURES
from qmkit.gml.options import Settings
from qmkit.gml_native import Prior
from qmkit.text.language import LANGUAGES

Floats = NDArray[np.float64]

CHAINS = "chains"
_LENGTH = "length"
_CHAIN = Prior(8, 4, 0, 2)
"""A chain overrules the model, unless the evidence shows chains to fail."""
_SUREST = 1e-6


class Factor(NamedTuple):
    """A column of features, or a kind of link."""

    kind: str
    encoder: int = 0
    language: int = 0

    @property
    def name(self) -> str:
        """What an explanation calls it."""
        if self.kind == _LENGTH:  # For new pairs it is part of the intercept.
            return "similarity"
        return f"{self.kind}_{self.encoder + 1}" if self.encoder else self.kind


class Worths(NamedTuple):
    """How many log-odds each family of factors is thought to add, as a standard deviation."""

    drift: float
    """Between the model's calibration and the evidence's."""
    wording: float = 0.0
    corrections: float = 0.0


class Layout:
    """The factors for some encoders, of which those in ``spaces`` have pair vectors.

    The first factors make a pair's first estimate. The keywords, trends and neighbours then learn
    where that goes wrong, so that they do not count again what it has counted.

    Attributes:
        first: The columns of the first estimate: similarities, length, then wording.
        corrections: The columns of keywords and trends. The column of chains follows.
        bounded: The columns that are held to the evidence's range.
    """

    def __init__(self, encoders: int, spaces: Sequence[int]) -> None:
        self._encoders = encoders
        similarities = [
            Factor("similarity", encoder, language)
            for encoder in range(encoders)
            for language in range(len(LANGUAGES))
        ]
        first = [*similarities, Factor(_LENGTH), *[Factor("wording")] * WORDING_FEATURES]
        corrections = [*map(Factor, KEYWORD_FACTORS), *(Factor("trend", e) for e in spaces)]
        links = [Factor("neighbours", encoder) for encoder in spaces]
        self.factors = [*first, *corrections, Factor(CHAINS), *links]
        self.first = slice(len(first))
        self.corrections = slice(len(first), len(first) + len(corrections))
        self.length = len(similarities)
        self.bounded = slice(self.length + 1, self.corrections.stop)
        self.chains = self.corrections.stop
        self.links = slice(self.chains + 1, None)
        self.names = list(dict.fromkeys(factor.name for factor in self.factors))

    def table(
        self,
        scores: Sequence[NDArray[np.float32]],
        languages: NDArray[np.intp],
        wording: Floats,
        implied: NDArray[np.int8],
    ) -> Floats:
        """Return the pairs' features, with the corrections still absent."""
        features = np.full((len(languages), self.chains + 1), np.nan)
        rows = np.arange(len(languages))
        for encoder, own in enumerate(scores):
            held = np.minimum(np.maximum(own, _SUREST, dtype=np.float64), 1 - _SUREST)
            features[rows, encoder * len(LANGUAGES) + languages] = np.log(held / (1 - held))
        features[:, self.length] = 0
        features[:, self.bounded.start : self.first.stop] = wording
        features[:, self.chains] = np.where(implied, implied, np.nan)
        return features

    def priors(self, values: Sequence[Floats], settings: Settings, worths: Worths) -> list[Prior]:
        """Return priors for the first factors, given each one's features.

        With no evidence, the answer is the mean of the models' own log-odds.
        """
        drift, wording, corrections = worths
        priors, groups = [], dict[tuple[str, int], int]()
        for factor, own in zip(self.factors, values, strict=False):
            present = own[~np.isnan(own)]
            mean, spread = (present.mean(), present.std()) if len(present) else (0.0, 0.0)
            per_unit = 1 / spread if spread > 1e-9 else 0.0
            if factor.kind in settings.without:
                # The intercept has no other place than the similarity.
                prior = Prior(0, 0, 0, float(factor.kind == "similarity"))
            elif factor.kind == "similarity":
                prior = Prior(1 / self._encoders, 0.4 * drift, 0, drift / self._encoders)
            elif factor.kind == _LENGTH:
                prior = Prior(1, 0, 0, 0)
            elif factor.kind == CHAINS:
                prior = _CHAIN
            elif factor.kind == "neighbours":
                prior = Prior(0, corrections * per_unit / 4, mean, corrections / 2)
            else:
                worth = wording if factor.kind == "wording" else corrections
                prior = Prior(0, worth * per_unit, mean, 0)
            if settings.share_weights and factor.kind in ("similarity", "neighbours"):
                key = factor.kind, factor.language
                prior = prior._replace(group=groups.setdefault(key, len(groups)))
            priors.append(prior)
        return priors
