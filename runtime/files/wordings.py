"""The wordings in a cell, which may hold several."""

import re
from collections.abc import Sequence

from qmkit.files.delimited import unquote_again
from qmkit.files.rows import LineError, Row, as_text
from qmkit.text.rules import Normalizer

_MARKS = re.compile(r"[\r\n]+"), re.compile(r"[|｜]{2,}"), re.compile(r"#{2,}")
_BAR = re.compile(r"[|｜]")
_DOUBTFUL = re.compile(r"[|｜;；]")
_LIST = re.compile(r"""\[(["']).*\1\]""", re.DOTALL)


def is_empty(text: str) -> bool:
    """Tell whether nothing in a question is visible."""
    return not Normalizer().apply(text)


def read_wordings(row: Row, position: int) -> list[str]:
    """Return the text of a cell, or each text of a JSON list, unless it is empty."""
    cell = row.cells[position] if position < len(row.cells) else None
    members = cell if isinstance(cell, list) else [cell]
    if any(isinstance(member, list | dict) for member in members):
        raise LineError(row.line, "a wording is not text; write a string or a list of strings")
    texts = (unquote_again(as_text(member)) for member in members)
    return [text for text in texts if not is_empty(text)]


class Splitter:
    """Splits the cells of a column of variants.

    Attributes:
        parted: The number of cells so far that were split.
        kept: The number of cells so far that were left whole though they might hold several.
    """

    def __init__(self, cells: Sequence[str]) -> None:
        """Take the column's filled cells, which show whether a lone bar separates or is text."""
        bars = [
            len(_BAR.findall(cell)) for cell in cells if not any(m.search(cell) for m in _MARKS)
        ]
        self._bars = sum(bars) >= min(2, len(cells)) and 10 * sum(map(bool, bars)) >= len(cells)
        self.parted = self.kept = 0

    def split(self, row: Row, position: int, standard: str) -> list[str]:
        """Return the variants in a cell. A mark that their standard question holds is text."""
        texts = read_wordings(row, position)
        if not texts or isinstance(row.cells[position], list):
            return texts
        [text] = texts
        if _LIST.fullmatch(text.strip()):
            raise LineError(
                row.line, "a list is written as text; save as JSON, or put || between variants"
            )
        marks = [mark for mark in _MARKS if mark.search(text)] or [_BAR] * self._bars
        for mark in marks:
            if not mark.search(standard):
                texts = [part for whole in texts for part in mark.split(whole)]
        if len(texts) > 1:
            self.parted += 1
            return [part.strip() for part in texts if not is_empty(part)]
        self.kept += bool(_DOUBTFUL.search(text))
        return texts
