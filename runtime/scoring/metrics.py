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

    def __str__(self) -> str:
        wrong = self.matches + self.predicted - 2 * self.found
        shares = {
            "accuracy": (self.pairs - wrong, self.pairs),
            "F1": (2 * self.found, self.matches + self.predicted),
            "precision": (self.found, self.predicted),
            "recall": (self.found, self.matches),
        }
        figures = (f"{name} {part / max(whole, 1):.4f}" for name, (part, whole) in shares.items())
        return f"{', '.join(figures)} on {self.pairs:,} labelled pairs"


def auc(scores: NDArray[np.float32], labels: NDArray[np.bool_]) -> float:
    """Return the chance that a match outscores a non-match. There must be some of each."""
    others = np.sort(scores[~labels])
    below = np.searchsorted(others, scores[labels], "left")
    up_to = np.searchsorted(others, scores[labels], "right")
    return float((below + up_to).mean() / (2 * len(others)))
