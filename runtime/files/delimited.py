"""TSV and CSV: which separator a file uses, and its rows."""

import csv
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import product

from qmkit.files.rows import (
    FENCE,
    MAX_COLUMNS,
    MAX_LINE,
    MAX_TITLE_ROWS,
    LineError,
    Row,
    is_number,
    long_cell,
)

_QUOTED = re.compile(r'"((?:[^"]++|"")*+)"')
_BLANK = re.compile(f"({FENCE})?")
_TABLE_SHARE = 0.9
_CELL = re.compile(_QUOTED.pattern + r"(?=[\t\r\n]|\Z)")


@dataclass(frozen=True, slots=True)
class Dialect:
    """How a file separates and quotes its cells."""

    separator: str
    width: int = 0
    """The usual number of cells on a line."""
    padded: bool = False
    """A space follows each separator."""
    all_quoted: bool = False
    """Every text is in quotes, so a TSV's quotes are never text."""
    quoted_for: str = ""
    """The characters that make a TSV's writer quote a cell."""
    scored: bool = False
    """The file is our own output, in which no cell starts with a bare quote."""


LIST = Dialect("\t", width=1, all_quoted=True)
"""A question on each line, which is in quotes if a CSV writer put it there."""


def is_list(lines: list[str], dialect: Dialect, is_name: Callable[[str], bool]) -> bool:
    """Tell questions that happen to hold commas from a table with that separator."""
    if dialect.separator == "\t":
        return False
    lines = list(filter(_is_filled, lines))
    for line in lines[:MAX_TITLE_ROWS]:
        cells = [cell.strip().strip('"') for cell in line.split(dialect.separator, MAX_COLUMNS)]
        # "Query, what is it?" is not a header.
        if any(map(is_name, cells)) and not any(cell.endswith(("?", "？")) for cell in cells):
            return len(cells) == 1
    return _rate_csv(lines, dialect.separator)[0] < _TABLE_SHARE


def sniff(lines: list[str], is_name: Callable[[str], bool] | None = None) -> Dialect:
    """Work out the dialect from the first lines of a file.

    Rows that differ in length say little about their separator. For those, ``is_name`` tells
    the names of a header, which then decides.
    """
    lines = list(filter(_is_filled, lines)) or [""]
    tabbed = [line.rstrip("\r\n").split("\t") for line in lines if "\t" in line]
    named, width = _split_header(lines, is_name) if is_name else ("", 0)
    rivals = [_rate_csv(lines, separator) for separator in named.strip() or ",;|"]
    share, dialect = max(rivals, key=lambda rival: (rival[0], rival[1].width))
    # Questions hold commas all the time and tabs hardly ever, so tabs get the benefit of doubt.
    first_is_tabbed = "\t" in lines[0]
    opens_as_tsv = first_is_tabbed and dialect.separator not in lines[0]
    few_tabs = len(tabbed) / len(lines) <= min(share, 0.5 if first_is_tabbed else 1)
    if named != "\t" and (named or (few_tabs and not opens_as_tsv)):
        return dialect
    texts = [cell for cells in tabbed for cell in cells if not _is_bare(cell)]
    widths = Counter(len(cells) for cells in tabbed if '"' not in "".join(cells))
    # Excel also quotes every cell that holds a comma.
    commas_quoted = all(_QUOTED.fullmatch(cell) for cell in texts if "," in cell)
    scored = tabbed[0][-2:] == ["score", "match"]
    return Dialect(
        "\t",
        width=max(width, widths.most_common(1)[0][0] if widths and not scored else len(tabbed[0])),
        all_quoted=all(cell.startswith('"') or cell.endswith('"') for cell in texts),
        quoted_for='"\t\r\n' + "," * commas_quoted,
        scored=scored,
    )


def _split_header(lines: list[str], is_name: Callable[[str], bool]) -> tuple[str, int]:
    """Return the separator and the width of the first line that has two names, if any has."""
    for line, separator in product(lines[:MAX_TITLE_ROWS], "\t,;|"):
        cells = line.split(separator, MAX_COLUMNS)
        if sum(is_name(cell.strip().strip('"')) for cell in cells) >= 2:
            return separator, len(cells)
    return "", 0


def _is_filled(line: str) -> bool:
    return not _BLANK.fullmatch(line.strip())


def _is_bare(cell: str) -> bool:
    """Tell whether a writer that quotes all text would leave this cell unquoted."""
    return cell.lower() in ("", "true", "false", "na") or is_number(cell)


def _rate_csv(lines: list[str], separator: str) -> tuple[float, Dialect]:
    """Return the share of rows that this separator splits alike, and the dialect."""
    padded = all(line.count(separator) == line.count(separator + " ") for line in lines[:1])
    widths: Counter[int] = Counter()
    with suppress(csv.Error):
        widths.update(map(len, csv.reader(lines, delimiter=separator, skipinitialspace=padded)))
    split = [(count, width) for width, count in widths.items() if width > 1]
    count, width = max(split, default=(0, 1))
    return count / max(widths.total(), 1), Dialect(separator, width, padded)


def read_delimited(lines: Iterable[str], dialect: Dialect) -> Iterator[Row]:
    """Yield every row that is not blank."""
    for row in (_read_tsv if dialect.separator == "\t" else _read_csv)(iter(lines), dialect):
        content = "".join(row.cells).strip()
        is_hint = row.line == 1 and re.fullmatch("sep=.?", content)  # For Excel.
        if _is_filled(content) and not is_hint:
            # Files that were pasted together carry byte-order marks at the start of a cell.
            yield Row(row.line, [cell.lstrip("\ufeff") for cell in row.cells])


def unquote_again(text: str) -> str:
    """Undo the second layer of quotes of a file that went through a CSV writer twice."""
    quoted = _QUOTED.fullmatch(text) if '""' in text else None
    return quoted[1].replace('""', '"') if quoted else text


def _read_csv(lines: Iterator[str], dialect: Dialect) -> Iterator[Row]:
    reader = csv.reader(
        lines, delimiter=dialect.separator, skipinitialspace=dialect.padded, strict=True
    )
    start = 1
    try:
        for cells in reader:
            yield Row(start, cells)
            start = reader.line_num + 1
    except csv.Error as error:
        if "limit" in str(error):
            raise long_cell(start) from error
        raise LineError(
            start, 'a quote is not closed at the end of its cell; write a " inside quotes as ""'
        ) from error


def _read_tsv(lines: Iterator[str], dialect: Dialect) -> Iterator[Row]:
    """Read a TSV, in which a quote is text unless the row makes sense only as quoted."""
    put_back: deque[str] = deque()

    def take() -> str:
        return put_back.popleft() if put_back else next(lines, "")

    number = 1
    while line := take():
        cells, span = line.rstrip("\r\n").split("\t"), [line]
        if line.startswith('"') or '\t"' in line:
            quoted = _read_quoted(span, take, dialect)
            if quoted and not _is_plain(span, quoted, dialect):
                cells = quoted
            else:
                put_back.extendleft(reversed(span[1:]))
                span = [line]
        yield Row(number, cells)
        number += len(span)


def _is_plain(span: list[str], quoted: list[str], dialect: Dialect) -> bool:
    """Tell whether lines that could be one quoted row are whole rows with bare quotes."""
    if dialect.scored or dialect.all_quoted or (len(span) == 1 and len(quoted) == dialect.width):
        return False
    return all(line.count("\t") + 1 == dialect.width for line in span if line.strip())


def _read_quoted(span: list[str], take: Callable[[], str], dialect: Dialect) -> list[str] | None:
    """Read a row as quoted, adding the lines it runs over to ``span``. None if it is not one."""
    cells: list[str] = []
    rest, size = span[0], len(span[0])
    while len(cells) < MAX_COLUMNS:
        if rest.startswith('"') and not _QUOTED.match(rest):
            if len(cells) > dialect.width:
                return None
            start = len(span)
            while (line := take()) and (size := size + len(line)) <= MAX_LINE:
                span.append(line)
                if '"' in line.replace('""', ""):
                    break
            else:
                span += [line] if line else []
                return None
            rest += "".join(span[start:])
            if not _CELL.match(rest):
                return None
        quoted = _CELL.match(rest)
        # A writer quotes a cell for a reason. Without one, the quotes are the author's own.
        if quoted and (dialect.all_quoted or any(mark in quoted[1] for mark in dialect.quoted_for)):
            cells.append(quoted[1].replace('""', '"'))
            _, tab, rest = rest[quoted.end() :].partition("\t")
        else:
            cell, tab, rest = rest.partition("\t")
            cells.append(cell.rstrip("\r\n"))
        if not tab:
            return cells
    return None
