"""Opening a file that is either a FAQ or a saved index, as the commands and ``libqm`` do."""

from pathlib import Path
from typing import Any, NamedTuple

from qmkit.files.faq import Faq, read_faq
from qmkit.search.index import Index
from qmkit.search.models import Models
from qmkit.search.reuse import check_models
from qmkit.search.stored import DamagedIndexError, Saved, check_target, is_index, read_index


class Source(NamedTuple):
    """A file that has been read, and awaits its model."""

    path: Path
    faq: Faq
    notes: list[str]
    saved: Saved | None

    def build(
        self, models: Models, *, earlier: Saved | None = None, anew: bool = False, **options: Any
    ) -> Index:
        """Return the index. A saved one needs its own models, unless it is to be made ``anew``."""
        if self.saved and not anew:
            check_models(models, self.saved.stored, self.path)
        return Index(models, self.faq, self.saved or earlier, notes=self.notes, **options)


def read_source(
    path: Path, columns: str | None = None, encoding: str | None = None, sheet: str | None = None
) -> Source:
    """Read a FAQ or a saved index."""
    if is_index(path):
        saved = read_index(path)
        return Source(path, saved.stored.faq, [f"{len(saved.stored.faq.rows):,} rows"], saved)
    return Source(path, *read_faq(path, columns, encoding, sheet), None)


def read_earlier(path: Path, notes: list[str]) -> Saved | None:
    """Read the index that is about to be replaced, if there is a sound one."""
    check_target(path)
    try:
        return read_index(path) if is_index(path) else None
    except DamagedIndexError:
        notes.append("the earlier index is damaged")
        return None
