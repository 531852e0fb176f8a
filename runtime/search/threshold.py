"""The scores from which a hit is an answer, and from which it is worth a suggestion.

The best of many entries scores high by chance, so a threshold for pairs accepts far too much.
This one is fitted to the best scores of queries that have no answer, or whose own is withheld.
"""

from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from qmkit.errors import InputError
from qmkit.model.calibration import sigmoid

FALSE_ANSWERS = 0.05
_RISK = 0.1
"""The chance that the true share of false answers is above the one that was allowed."""
_MARGIN = 0.7
"""Real queries lie nearer to a FAQ than its own wordings do, so those are allowed less."""
_TRUSTED_ANSWERS = 600
"""With so many answers, a FAQ's own trials and the usual spread count alike."""
_LEAST_MEDIAN, _USUAL_SPREAD = -2.0, 1.4
"""In log-odds. The spread is from the trials' median to the threshold for ``FALSE_ANSWERS``."""
_PRIOR_TRIALS = 5
_CROWDING, _USUAL_NEAREST, _CROWDING_RANGE = 0.65, -2.5, (-0.5, 1.5)
"""A FAQ whose answers are close to each other is also asked much that is close and uncovered."""
_MOST_FOR_DUPLICATES = 1.8
"""Entries that mean the same raise the log-odds of a threshold by only so much."""
_IN_SAMPLE = 0.8
"""Training pushes a wording away from the other answers, as it cannot a new question."""
_SUGGESTED, _SUGGESTED_SHARE, _LATER = 0.14, 0.28, 0.055
"""A suggestion needs the first, or the second as a share of the threshold if that is less."""


class Threshold(Struct, frozen=True):
    """A threshold, and where it came from."""

    value: Annotated[float, Meta(ge=0, le=1)]
    source: Literal["faq", "queries", "given"]
    false_answers: Annotated[float, Meta(gt=0, lt=1)] = FALSE_ANSWERS
    trials: int = 0

    def __str__(self) -> str:
        if self.source == "given":
            return "as given"
        aim = f"{100 * self.false_answers:g}% false answers"
        if self.source == "faq":
            return f"for about {aim}, from {self.trials:,} of the FAQ's own wordings"
        return f"for at most {aim} to {self.trials:,} of your queries"

    def lowest_offered(self, best: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the lowest score of a hit that is shown, for queries with these best scores.

        Once the best is worth a suggestion, the next ones cost the reader little.
        """
        least = min(_SUGGESTED, _SUGGESTED_SHARE * self.value)
        return np.where(best >= least, min(_LATER, least), least)


def given(value: float | Threshold) -> Threshold:
    """Return a threshold that the user chose."""
    if isinstance(value, Threshold):
        return value
    if not 0 <= value <= 1:
        raise InputError(f"a threshold is from 0 to 1, not {value}")
    return Threshold(float(value), "given")


def check_share(false_answers: float | None) -> None:
    """Refuse a share that no threshold could be fitted to."""
    if false_answers is not None and not 0 < false_answers < 1:
        raise InputError(f"false answers are a share between 0 and 1, not {false_answers}")


def fewest_trials(false_answers: float) -> int:
    """Return how many trials it takes to vouch for a share."""
    return int(np.ceil(np.log(_RISK) / np.log1p(-false_answers)))


def from_wordings(
    log_odds: NDArray[np.float64],
    nearest: NDArray[np.float64],
    distinct: NDArray[np.bool_],
    answers: int,
    false_answers: float,
    in_sample: bool = False,
) -> float:
    """Return a threshold, given the best log-odds of a FAQ's wordings with their answers withheld.

    The highest of those tell little in a FAQ of few answers: they come from entries that were
    written to be told apart, or that mean the same. Its threshold lies a usual spread above their
    median, and moves to their own high quantile as the answers grow in number.

    Args:
        log_odds: Those of the trials.
        nearest: Those of each trial and its nearest text, as a pair.
        distinct: The trials whose answer has no duplicate.
        answers: How many the FAQ has.
        false_answers: The share of uncovered queries that may be answered.
        in_sample: The model was trained on these wordings.
    """
    log_odds = log_odds + _IN_SAMPLE * in_sample
    median = _median_within(log_odds[distinct], _LEAST_MEDIAN, np.inf)
    crowding = _median_within(nearest[distinct] - _USUAL_NEAREST, *_CROWDING_RANGE)
    # In an exponential tail, the distance from the median grows with this logarithm.
    rarity = np.log(0.5 / false_answers) / np.log(0.5 / FALSE_ANSWERS)
    usual = median + (_USUAL_SPREAD + _CROWDING * crowding) * rarity
    own = min(
        _high_quantile(log_odds, _MARGIN * false_answers),
        _high_quantile(np.where(distinct, log_odds, -np.inf), _MARGIN * false_answers)
        + _MOST_FOR_DUPLICATES,
    )
    trust = answers**2 / (answers**2 + _TRUSTED_ANSWERS**2)
    fitted = trust * max(own, _LEAST_MEDIAN) + (1 - trust) * usual
    return round(float(sigmoid(np.array(fitted))), 6)


def _median_within(values: NDArray[np.float64], least: float, most: float) -> float:
    """Return a median, which stays at the least until there are enough values to move it."""
    return float(np.median(np.append(values.clip(least, most), [least] * _PRIOR_TRIALS)))


def above_false_answers(scores: NDArray[np.float64], false_answers: float) -> float:
    """Return the lowest threshold that these wrong hits show to be safe; of too few, above all."""
    return min(round(_high_quantile(scores, false_answers) + 1e-6, 6), 1.0)


def _high_quantile(scores: NDArray[np.float64], false_answers: float) -> float:
    """Return a score that very likely at most this share of others like them exceed."""
    trials, passed = len(scores), np.arange(1, len(scores))
    # The binomial chances of 0, 1, 2 and more, each from the one before.
    steps = np.log((trials - passed + 1) / passed * false_answers / (1 - false_answers))
    chances = np.exp(trials * np.log1p(-false_answers) + np.append(0, steps.cumsum()))
    allowed = max(int((chances.cumsum() <= _RISK).sum()) - 1, 0)
    return float(np.sort(scores)[-1 - allowed])
