"""How predictions compare with labels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(slots=True)
class Confusion:
    """Running counts of right and wrong answers."""

    pairs: int = 0
    matches: int = 0
    predicted: int = 0
    found: int = 0
    """Matches that were predicted."""

    def add(self, labels: NDArray[np.bool_], predictions: NDArray[np.bool_]) -> None:
        """Count some more pairs."""
        self.pairs += len(labels)
        self.matches += int(labels.sum())
        self.predicted += int(predictions.sum())
        self.found += int((labels & predictions).sum())

    @property
    def false_matches(self) -> int:
        """Non-matches that were predicted to match."""
        return self.predicted - self.found

    @property
    def missed(self) -> int:
        """Matches that were not predicted."""
        return self.matches - self.found

    def shares(self) -> dict[str, tuple[int, int]]:
        """Return each figure as a part and its whole. With a whole of 0 it is undefined."""
        return {
            "accuracy": (self.pairs - self.false_matches - self.missed, self.pairs),
            "F1": (2 * self.found, self.matches + self.predicted),
            "precision": (self.found, self.predicted),
            "recall": (self.found, self.matches),
        }

    def __str__(self) -> str:
        shares = self.shares().items()
        figures = (f"{name} {part / max(whole, 1):.4f}" for name, (part, whole) in shares)
        return f"{', '.join(figures)} on {self.pairs:,} labelled pairs"


def placements(scores: NDArray[np.float32], others: NDArray[np.float32]) -> NDArray[np.float64]:
    """Return the share of ``others`` below each score, from the lowest. A tie counts as half."""
    scores, others = np.sort(scores), np.sort(others)
    below = np.searchsorted(others, scores, "left")
    up_to = np.searchsorted(others, scores, "right")
    return (below + up_to) / (2 * len(others))


def auc(scores: NDArray[np.float32], labels: NDArray[np.bool_]) -> float:
    """Return the chance that a match outscores a non-match. There must be some of each."""
    return float(placements(scores[labels], scores[~labels]).mean())
