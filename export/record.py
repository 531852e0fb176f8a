"""``qmkit.json``: what ``qm-train`` adds to a transformers folder, and whether that is whole."""

from pathlib import Path
from typing import Any

from msgspec import Struct

from qmkit.errors import InputError
from qmkit.model.calibration import Calibration
from qmkit.model.manifest import Kind, Origin, read_versioned, verify_checksums
from qmkit.text.rules import TextRules

FORMAT = 2
"""Format 2 adds the conflicts' weights, and hashes seen pairs by ``spelling.key``."""
RECORD = "qmkit.json"
HELD_OUT = "held_out.jsonl"
LAYERS = "layers.onnx"
"""An architecture's own layers: from the base's token states to a vector or log-odds."""


class Grade(Struct, frozen=True):
    """How a model did on held-out pairs, in points."""

    accuracy: float
    auc: float

    def __str__(self) -> str:
        return f"held-out accuracy {self.accuracy:.2f}, AUC {self.auc:.2f}"


class Distilled(Struct, frozen=True):
    """Whom a student learned from, and how the two compare."""

    source: Origin
    teacher: Grade
    student: Grade


class Record(Struct, frozen=True):
    """The description of a trained checkpoint."""

    format: int
    architecture: str
    kind: Kind
    base: Origin
    text: TextRules
    calibration: Calibration
    job: dict[str, Any]
    """The settings, and a digest of the data."""
    held_out_auc: dict[int, float]
    """By training step."""
    checksums: dict[str, str]
    mined: bool = False
    """The held-out non-matches were mined for groups, not labelled by the user."""
    distilled: Distilled | None = None


class DamagedCheckpointError(InputError):
    """A checkpoint is not as it was written."""

    def __init__(self, folder: Path, problem: str) -> None:
        super().__init__(f"the checkpoint in {folder} is damaged: {problem}; copy it again")


def read_record(folder: Path) -> Record | None:
    """Read and verify a folder's record. A model from elsewhere has none."""
    if not (folder / RECORD).is_file():
        if (folder / LAYERS).exists() or (folder / HELD_OUT).exists():
            raise DamagedCheckpointError(folder, f"{RECORD} is missing")
        return None
    record = read_versioned(folder / RECORD, Record, FORMAT, DamagedCheckpointError)
    verify_checksums(folder, record.checksums, record.checksums, DamagedCheckpointError)
    return record
