"""Comparing a student with its teacher on pairs that neither was trained on."""

import logging

import numpy as np

from qmkit.export import examples
from qmkit.export.checkpoint import Checkpoint
from qmkit.export.examples import Examples
from qmkit.export.record import Grade
from qmkit.export.weights import Floats
from qmkit.model.calibration import Calibration
from qmkit.scoring.metrics import auc
from qmkit.scoring.threshold import sweep
from qmkit.train import data

_log = logging.getLogger("qmkit")


def grade(raw: Floats, calibration: Calibration, held_out: Examples) -> Grade:
    """Return a model's accuracy at its best threshold, and its AUC."""
    scores, labels = calibration.apply(raw, held_out.pairs), held_out.labels
    _, predicted, found = sweep(scores, labels)
    right = int((~labels).sum()) + max(int((2 * found - predicted).max()), 0)
    return Grade(round(100 * right / len(labels), 2), round(100 * auc(scores, labels), 2))


def loss(teacher: Grade, student: Grade) -> float:
    """Return the points that a student is behind in accuracy or in AUC, whichever is more.

    AUC is steadier on few pairs, and still tells models apart where matches are rare.
    """
    return round(max(teacher.accuracy - student.accuracy, teacher.auc - student.auc), 2)


def unseen_by(teacher: Checkpoint, train: Examples, held: Examples) -> tuple[Examples, Examples]:
    """Replace held-out pairs that the teacher was trained on, and so would look too good on."""
    trained, _ = teacher.seen().find(held.pairs, data.NORMALIZER)
    if not trained.any():
        return train, held
    _log.info(
        f"the teacher was trained on {trained.sum():,} of the held-out pairs, so the pairs that "
        "it held out take their place"
    )
    rest, theirs = held.select(~trained), examples.held_out(teacher)
    fair = _joined(rest, data.without_overlap(theirs, rest, quietly=True))
    train = data.without_overlap(_joined(train, held.select(trained)), fair, quietly=True)
    data.require_enough("what is left to train on", train, 2 * data.MIN_OF_EACH)
    return train, fair


def _joined(first: Examples, second: Examples) -> Examples:
    return Examples(first.pairs + second.pairs, np.append(first.labels, second.labels))
