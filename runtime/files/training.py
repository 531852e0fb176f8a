"""Reading a training file: labelled pairs, or groups of wordings that mean the same."""

from dataclasses import dataclass
from pathlib import Path

from qmkit.errors import InputError
from qmkit.files.pairs import open_pairs
from qmkit.text.rules import Normalizer


@dataclass(frozen=True, slots=True)
class TrainingFile:
    """What a training file holds: either pairs and their labels, or groups."""

    pairs: list[tuple[str, str]]
    labels: list[bool]
    groups: list[list[str]]
    notes: list[str]


def read_training(
    path: Path,
    *,
    groups: bool = False,
    columns: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> TrainingFile:
    """Read a training file of any supported format. ``-`` is standard input."""
    with open_pairs(path, columns=columns, encoding=encoding, sheet=sheet) as file:
        labelled = file.columns.label is not None
        if not (labelled or groups):
            raise InputError(
                f"{path}: the pairs have no labels; add a label column, name it with "
                "--columns A,B,LABEL, or use --groups if every row holds wordings of one question"
            )
        rows = [
            row
            for row in file
            if all(map(Normalizer().apply, row.pair)) and not (labelled and row.label is None)
        ]
        notes = [file.describe()]
        if len(rows) < len(file):
            notes.append(f"left out {len(file) - len(rows):,} rows with an empty question or label")
    if all(row.label != 0 for row in rows):
        return TrainingFile([], [], [list(row.pair) for row in rows], notes)
    return TrainingFile([row.pair for row in rows], [bool(row.label) for row in rows], [], notes)
