"""Gathering the rows of a table into groups of wordings."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from qmkit.files.layout import Layout
from qmkit.files.roles import Role, Survey
from qmkit.files.rows import Row, cell_text, filled_width
from qmkit.files.table import Table
from qmkit.files.wordings import Splitter, is_empty, read_wordings

_UNCLUSTERED = "-1"


class GroupReader:
    """Reads the rows of a table without labels, and counts those that it cannot use."""

    def __init__(self, table: Table, rows: Sequence[Row], survey: Survey, layout: Layout) -> None:
        self._table, self._rows, self._survey, self._layout = table, rows, survey, layout
        wordings, key, _ = layout
        last = survey.roles[wordings[-1]]
        self._lead = wordings[0] if key is None else key
        self._variants = [at for at in wordings if at != self._lead]
        # Under names like these a row is one pair, or one wording and its key, and no more.
        self._single = len(self._variants) == 1 and (
            last in (Role.STANDARD, Role.QUESTION, Role.POSITIVE, Role.ANSWER)
            or (key is not None and last is not Role.VARIANT)
        )
        # Where variants have a column each, a line break in one of them only wraps it.
        filled = [at for at in self._variants or wordings if survey.values[at]]
        self._shared = filled[0] if len(filled) == 1 and not self._single else None
        self._splitter = Splitter([] if self._shared is None else survey.values[self._shared])
        self.left_out = self._continued = 0

    def groups(self) -> list[list[str]]:
        """Return the groups, in the order in which they start."""
        keyed = self._layout.key is not None
        found: dict[str | int, list[str]] = {}
        for number, head, row in self._under_heads():
            standard = [] if keyed else self._wordings(head, self._lead, "")
            about = "".join(standard[:1])
            columns = [at for at in self._variants if at < len(row.cells)]
            variants = [text for at in columns for text in self._wordings(row, at, about)]
            name = cell_text(head, self._lead).strip()
            lacks_lead = name in ("", _UNCLUSTERED) if keyed else not standard
            if lacks_lead or not (variants or (row is head and not keyed and not self._single)):
                self.left_out += 1
            else:
                found.setdefault(name if keyed else number, standard).extend(variants)
        return list(found.values())

    def triplets(self) -> Iterator[tuple[tuple[str, str], bool]]:
        """Yield each row's question with its matches and then with its non-matches."""
        for row in self._rows:
            self._table.check_width(row)
            pairs = [
                ((question, text), label)
                for question in read_wordings(row, self._lead)[:1]
                for label, columns in ((True, self._variants), (False, self._layout.negatives))
                for at in columns
                for text in read_wordings(row, at)
            ]
            self.left_out += not pairs
            yield from pairs

    def notes(self) -> Iterator[str]:
        """Say what was taken for granted in the rows read so far."""
        if self._continued:
            lead = self._survey.listed([self._lead])
            yield f"{self._continued:,} of the rows left {lead} blank, and joined the row above"
        if self._splitter.parted:
            yield f"split {self._splitter.parted:,} of the cells into several wordings"
        if self._splitter.kept:
            yield (
                f"{self._splitter.kept:,} of the cells held a | or ; that was kept as text "
                "(|| separates variants)"
            )

    def _wordings(self, row: Row, at: int, standard: str) -> list[str]:
        if at == self._shared:
            return self._splitter.split(row, at, standard)
        return read_wordings(row, at)

    def _under_heads(self) -> Iterator[tuple[int, Row, Row]]:
        """Yield each row after its head, the row that starts its group, and the head's number."""
        merged = self._may_be_merged()
        own = self._survey.having(Role.ANSWER, Role.KEY)
        head = None
        for number, row in enumerate(self._rows):
            self._check_width(row)
            if (
                merged
                and head
                and is_empty(cell_text(row, self._lead))
                and all(
                    cell_text(row, at).strip() in ("", cell_text(head[1], at).strip()) for at in own
                )
            ):
                self._continued += 1
            else:
                head = number, row
            yield *head, row

    def _may_be_merged(self) -> bool:
        """Tell whether a blank standard question or key could stand for the one above it."""
        if self._table.keys or self._survey.roles[self._lead] is Role.LABEL:
            return False
        if self._single and self._layout.key is None:
            return False
        leads = (cell_text(row, self._lead).strip() for row in self._rows)
        # A file that repeats them writes them on every row, so a blank one is missing.
        return not any(above and above == below for above, below in pairwise(leads))

    def _check_width(self, row: Row) -> None:
        """Let a row stop early or run on only where what varies is the number of variants."""
        width = filled_width(row.cells)
        runs_on = width > len(self._table.header) and any(self._survey.titles)
        if self._single or (runs_on and self._survey.roles[width - 1] is not Role.VARIANT):
            self._table.check_width(row)
