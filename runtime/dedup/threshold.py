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
from qmkit.search.catalogue import FOR_SEARCH, KeywordWeights, Questions
from qmkit.text.templates import size

BACKGROUND = slice(6, 13)
"""The neighbours that show how crowded a question's surroundings are. The first is itself."""
_SMALL_FILE = 500
_SHORT, _LONG = 5, 10
_WORDINGS, _FADE = (0.965, 0.99), 0.02
"""At these cosines, in other languages and in Chinese, a crowd is a question's own wordings. It
counts less and less over the last stretch below them."""


class Rule(NamedTuple):
    """How a threshold's odds follow from those of the model's threshold for pairs.

    Attributes:
        keywords: What shared words add to a score.
        scale: The odds are multiplied by this, times the square root of the size over 500.
        least: They are multiplied by no less than this.
        sparse: The cosines, in other languages and in Chinese, up to which there is no crowding.
        by_crowding: The log-odds that are added for each unit of cosine above those.
        most_crowding: The most that is added for crowding, in a large file.
        by_shortness: The log-odds that are added for the shortest questions, and less and less
            up to ten words. A word or two in common is enough to bring those near.
        synonyms: Two people seldom write one sentence but for a word. Below this cosine, that word
            is taken for no synonym, and they are not linked.
    """

    keywords: KeywordWeights = FOR_SEARCH
    scale: float = 1.0
    least: float = 1.5
    sparse: tuple[float, float] = 0.0, 0.0
    by_crowding: float = 0.0
    most_crowding: float = 0.0
    by_shortness: float = 0.0
    synonyms: float = -1.0

    def threshold(self, for_pairs: float, count: int) -> float:
        """Return the threshold among so many distinct questions, where there is no crowding."""
        odds = for_pairs * max(self.scale * math.sqrt(count / _SMALL_FILE), self.least)
        return round(odds / (odds + 1 - for_pairs), 6)

    def raised(
        self, threshold: float, questions: Questions, background: Vectors
    ) -> NDArray[np.float64]:
        """Return each question's threshold, given its cosines to any ``BACKGROUND``."""
        shortness = np.interp(list(map(size, questions.texts)), (_SHORT, _LONG), (1, 0))
        by_crowding = np.zeros(len(shortness))
        if background.shape[1] == BACKGROUND.stop - BACKGROUND.start:
            language = questions.chinese.view(np.uint8)
            sparse = np.array(self.sparse)[language]
            # In a small file, a crowd is more likely the wordings of one popular question.
            most = np.clip(1 + math.log(len(shortness) / _SMALL_FILE), 1, self.most_crowding)
            nearness = background.mean(axis=1)
            by_crowding = (self.by_crowding * (nearness - sparse)).clip(0, most)
            by_crowding *= ((np.array(_WORDINGS)[language] - nearness) / _FADE).clip(0, 1)
        odds = threshold * np.exp(np.maximum(by_crowding, self.by_shortness * shortness))
        thresholds: NDArray[np.float64] = odds / (odds + 1 - threshold)
        return thresholds


_DEFAULT_MODEL = Rule(
    keywords=KeywordWeights(other=1.5, chinese=4.0, usual=0.3),
    scale=0.25,
    least=0.6,
    sparse=(0.53, 0.52),
    by_crowding=10.0,
    most_crowding=3.0,
    by_shortness=1.3,
    synonyms=0.93,
)
"""Its curves come from strict sets of pairs that look alike, and so underrate a loose rewording."""


def rule_for(matcher: Matcher) -> Rule:
    """Return the rule that suits a model. One that was fitted to the user's pairs is trusted."""
    manifest = matcher.manifest
    is_default = manifest.source.name == default.NAME and manifest.calibration.aim is None
    return _DEFAULT_MODEL if is_default else Rule()
