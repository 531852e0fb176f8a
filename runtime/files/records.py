"""JSON and JSON Lines, read one record at a time."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any, TextIO

from qmkit.files.names import names_question
from qmkit.files.rows import ABSENT, FENCE, MAX_JSON_DEPTH, MAX_JSON_VALUE, LineError, Row
from qmkit.files.source import check_decoded

_NOTES = re.compile(r"(?:[\s\ufeff]+|(?:```|//|#).*)*+")
_START = re.compile(r"""(?:\[\s*)?(?:\{\s*["'}]|\[\s*["\d\[\]-])""")
_ARRAY_OF_RECORDS = re.compile(r"\[\s*[\[{\]]")
_GAP = re.compile(rf"(?:[\s\ufeff]+|{FENCE})*+")
_BLOCK = 1 << 16


def looks_like_json(head: str) -> bool:
    """Tell JSON from a table whose first question starts with a bracket."""
    head = _NOTES.sub("", head, count=1)  # A comment is not JSON, and its error says so best.
    first_line = head.partition("\n")[0]
    bracketed_cell = re.match(r"\[[^\[{\"]*\]\s*\S", first_line)
    return bool(_START.match(head)) and not bracketed_cell


def read_records(text: TextIO, names: dict[str, None], *, lists: bool = False) -> Iterator[Row]:
    """Yield each record as a row. ``names`` gathers the objects' keys, in column order.

    With ``lists``, an array of strings that is the whole file has a row for each.
    """
    keyed = None
    for line, record in _records(text, lists):
        if not isinstance(record, dict | list) or keyed not in (None, isinstance(record, dict)):
            raise LineError(line, "records must be all JSON objects or all JSON arrays")
        keyed = isinstance(record, dict)
        check_value(line, record)
        if isinstance(record, dict):
            names.update(dict.fromkeys(record))
            record = [record.get(name, ABSENT) for name in names]
        yield Row(line, record)


def _records(text: TextIO, lists: bool) -> Iterator[tuple[int, Any]]:
    scanner = _Scanner(text)
    first = True
    while scanner.peek():
        if _ARRAY_OF_RECORDS.match(scanner.buffer, scanner.position):
            scanner.accept("[")
            while not scanner.accept("]"):
                yield scanner.value()
                if not scanner.accept(",") and scanner.peek() != "]":
                    raise LineError(scanner.line, "invalid JSON: expected , or ]; is it cut short?")
        else:
            line, value = scanner.value()
            records, whole_file = [value], first and not scanner.peek()
            if whole_file and isinstance(value, dict):
                records = _unwrap(value)
            elif whole_file and lists and isinstance(value, list):
                records = [[member] for member in value]
            yield from ((line, record) for record in records)
        first = False


def _unwrap(value: dict[str, Any]) -> list[Any]:
    """Return the records of a file that is one object: a wrapper, columns, or a lone record."""
    members = list(value.values())
    tables = [m for m in members if m and isinstance(m, list) and isinstance(m[0], dict | list)]
    if len(tables) == 1 and sum(map(names_question, value)) < 2:
        columns = value.get("columns")
        named = isinstance(columns, list) and all(isinstance(name, str) for name in columns)
        return [columns, *tables[0]] if named and isinstance(tables[0][0], list) else tables[0]
    if len(members) > 1 and all(isinstance(m, list) and len(m) == len(members[0]) for m in members):
        return [dict(zip(value, cells, strict=True)) for cells in zip(*members, strict=True)]
    if members and all(isinstance(m, dict) and m.keys() == members[0].keys() for m in members):
        if all(key.isdigit() for key in members[0]):  # pandas: column, then row number.
            return [{name: value[name][key] for name in value} for key in members[0]]
        if "key" not in members[0]:
            return [{"key": key, **record} for key, record in value.items()]
    return [value]


def check_value(line: int, value: Any, depth: int = 1) -> None:
    """Refuse invalid text, and nesting past the limit."""
    if isinstance(value, str):
        check_decoded(line, value)
    elif isinstance(value, dict | list):
        if depth > MAX_JSON_DEPTH:
            raise _too_deep(line)
        for member in (*value, *value.values()) if isinstance(value, dict) else value:
            check_value(line, member, depth + 1)


def _too_deep(line: int) -> LineError:
    return LineError(line, f"JSON nests past the limit of {MAX_JSON_DEPTH} levels; flatten it")


def _object(items: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(items)
    if len(members) < len(items):
        raise ValueError("an object has the same key twice")
    return members


def _number(text: str) -> float | str:
    """Keep as text a number that no float can hold."""
    return float(text) if math.isfinite(float(text)) else text


class _Scanner:
    """Decodes one JSON value after another from a sliding buffer, counting lines."""

    # pandas writes a missing value as NaN.
    _decoder = json.JSONDecoder(
        object_pairs_hook=_object,
        parse_float=_number,
        parse_constant={"NaN": None, "Infinity": "inf", "-Infinity": "-inf"}.get,
    )

    def __init__(self, text: TextIO) -> None:
        self._text = text
        self.buffer = ""
        self.position = 0
        self.line = 1

    def peek(self) -> str:
        """Skip white space and return the next character, or nothing at the end."""
        while True:
            if gap := _GAP.match(self.buffer, self.position):
                self._move(gap.end())
            if len(self.buffer) - self.position > _BLOCK // 2 or not self._read(_BLOCK):
                return self.buffer[self.position : self.position + 1]

    def accept(self, mark: str) -> bool:
        """Step over ``mark`` if it is next."""
        found = self.peek() == mark
        self.position += found
        return found

    def value(self) -> tuple[int, Any]:
        """Return the next value and the line on which it starts."""
        self.peek()
        line = self.line
        while True:
            try:
                value, end = self._decoder.raw_decode(self.buffer, self.position)
            except json.JSONDecodeError as error:
                held = len(self.buffer) - self.position
                cut = error.msg.startswith("Unterminated") or error.pos > len(self.buffer) - 16
                fault = line + self.buffer.count("\n", self.position, error.pos)
                if cut and held >= MAX_JSON_VALUE:
                    raise LineError(
                        line,
                        f"one JSON value is over the limit of {MAX_JSON_VALUE:,} characters; "
                        "save the records as an array or as JSON Lines",
                    ) from error
                found = self.buffer[error.pos : error.pos + 12]
                if not cut or not self._read(min(3 * held + 1, MAX_JSON_VALUE - held)):
                    raise LineError(
                        fault, f"invalid JSON at {found!r}: {error.msg}; repair it"
                    ) from error
            except RecursionError as error:
                raise _too_deep(line) from error
            except ValueError as error:
                raise LineError(line, f"invalid JSON: {error}") from error
            else:
                self._move(end)
                return line, value

    def _move(self, end: int) -> None:
        self.line += self.buffer.count("\n", self.position, end)
        self.position = end

    def _read(self, size: int) -> bool:
        more = self._text.read(size)
        if more:
            self.buffer, self.position = self.buffer[self.position :] + more, 0
        return bool(more)
