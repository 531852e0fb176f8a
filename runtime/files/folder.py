"""Reading a folder of pair files as one table."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from qmkit.errors import InputError
from qmkit.files.output import result_header
from qmkit.files.pairs import PairFile, PairRow
from qmkit.files.rows import ABSENT
from qmkit.files.table import NoRowsError

_SKIPPED = ".", "_", "~$"
"""Hidden files, Spark's marks, and Excel's locks."""


def files_under(folder: Path) -> list[Path]:
    """Return the files at any depth that may hold pairs, in the order of their names."""
    found = []
    for path in sorted(folder.iterdir()):
        if not path.name.startswith(_SKIPPED):
            if path.is_dir() and folder.resolve().is_relative_to(path.resolve()):
                raise InputError(f"{path} links to a folder that holds it; remove the link")
            found += files_under(path) if path.is_dir() else [path]
    return found


class PairFolder:
    """Files that have each been checked to their end. Iterating reads them again, one by one.

    Attributes:
        names: ``file``, and then every file's columns.
        types: Their Arrow types, where all the files agree.
        longest_cell: The length of the longest cell.
    """

    def __init__(
        self, folder: Path, opener: Callable[[Path], AbstractContextManager[PairFile]]
    ) -> None:
        self._folder, self._opener = folder, opener
        self._files: dict[Path, tuple[int, list[str]]] = {}
        self.longest_cell, types = 0, dict[str, Any]()
        for path in files_under(folder):
            try:
                with opener(path) as file:
                    own = result_header(file.names, [])
                    self._files[path] = len(file), own
                    self.longest_cell = max(self.longest_cell, file.longest_cell)
                    for name, kind in zip(own, file.types, strict=True):
                        types[name] = kind if types.get(name, kind) == kind else None
                    self._last = file.describe()
            except InputError as error:
                if not isinstance(error.__cause__, NoRowsError):
                    raise
        if not self._files:
            raise InputError(f"the folder {folder} has no pairs; name a file of question pairs")
        self._columns = list(types)
        self.names = ["file", *result_header(self._columns, ["file"])[:-1]]
        self.types = [None, *types.values()]

    def describe(self) -> str:
        """Say in one line how the files were read."""
        return f"{len(self):,} pairs in {len(self._files):,} files; the last has {self._last}"

    def __len__(self) -> int:
        return sum(length for length, _ in self._files.values())

    def __iter__(self) -> Iterator[PairRow]:
        for path, (length, own) in self._files.items():
            name = path.relative_to(self._folder).as_posix().encode(errors="replace").decode()
            places = [own.index(column) if column in own else None for column in self._columns]
            with self._opener(path) as file:
                if (len(file), result_header(file.names, [])) != (length, own):
                    raise InputError(f"{path} changed while it was being scored; score it again")
                for cells, pair, label in file:
                    spread = (ABSENT if at is None else cells[at] for at in places)
                    yield PairRow([name, *spread], pair, label)
