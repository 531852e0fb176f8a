"""The score from which two questions are duplicates, where the user gives none.

Among many questions, some are near by chance. So the threshold rises with their number and, for the
default model, with how crowded a question's own surroundings are.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qmkit.model import default
from qmkit.scoring.matcher import Matcher
from qmkit.scoring.nearest import Vectors
from qmkit.search.catalogue import FOR_SEARCH, KeywordWeights

BACKGROUND = slice(6, 13)
"""The neighbours that show how crowded a question's surroundings are. The first is itself."""
_SMALL_FILE = 500


class Rule(NamedTuple):
    """How a threshold's odds follow from those of the model's threshold for pairs.

    Attributes:
        keywords: What shared words add to a score.
        scale: The odds are multiplied by this, times the square root of the size over 500.
        least: They are multiplied by no less than this.
        sparse: The cosines, in other languages and in Chinese, up to which there is no crowding.
        by_crowding: The log-odds that are added for each unit of cosine above those.
        most_crowding: A popular question's own wordings crowd it, so no more than this counts.
        synonyms: Two people seldom write one sentence but for a word. Below this cosine, that word
            is taken for no synonym, and keeps them apart.
    """

    keywords: KeywordWeights = FOR_SEARCH
    scale: float = 1.0
    least: float = 1.5
    sparse: tuple[float, float] = 0.0, 0.0
    by_crowding: float = 0.0
    most_crowding: float = 0.0
    synonyms: float = -1.0

    def threshold(self, for_pairs: float, size: int) -> float:
        """Return the threshold among so many distinct questions, where there is no crowding."""
        odds = for_pairs * max(self.scale * math.sqrt(size / _SMALL_FILE), self.least)
        return round(odds / (odds + 1 - for_pairs), 6)

    def raised(
        self, threshold: float, background: Vectors, chinese: NDArray[np.bool_]
    ) -> NDArray[np.float64]:
        """Return each question's threshold, given its cosines to its ``BACKGROUND``."""
        crowding = background.mean(axis=1) - np.array(self.sparse)[chinese.view(np.uint8)]
        odds = threshold * np.exp(self.by_crowding * crowding.clip(0, self.most_crowding))
        thresholds: NDArray[np.float64] = odds / (odds + 1 - threshold)
        return thresholds


_DEFAULT_MODEL = Rule(
    keywords=KeywordWeights(other=1.5, chinese=4.0, usual=0.2),
    scale=0.3,
    least=0.3,
    sparse=(0.53, 0.52),
    by_crowding=10.0,
    most_crowding=0.3,
    synonyms=0.93,
)
"""Its curves come from strict sets of pairs that look alike, and so underrate a loose rewording."""


def rule_for(matcher: Matcher) -> Rule:
    """Return the rule that suits a model. One that was fitted to the user's pairs is trusted."""
    manifest = matcher.manifest
    is_default = manifest.source.name == default.NAME and manifest.calibration.aim is None
    return _DEFAULT_MODEL if is_default else Rule()
