"""Opening a file that is either a FAQ or a saved index, as the commands and ``libqm`` do."""

from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from qmkit.errors import InputError
from qmkit.files.faq import Faq, read_faq
from qmkit.search.filters import Filters, Where
from qmkit.search.index import Index
from qmkit.search.models import Models
from qmkit.search.reuse import changes, check_models
from qmkit.search.stored import DamagedIndexError, Saved, check_target, is_index, read_index


class Source(NamedTuple):
    """A file that has been read, and awaits its model."""

    path: Path
    faq: Faq
    notes: list[str]
    saved: Saved | None
    where: Where | None = None
    rows: list[int] | None = None
    """If ``faq`` has only the entries of that filter, these say where they stand in the file."""

    def only(self, where: Where) -> Source:
        """Return the entries with these values, so that no others are encoded.

        Raises:
            InputError: There are none.
        """
        if not where:
            return self
        filters = Filters(self.faq)
        if not (part := filters.select(filters.conditions(where))):
            wanted = " and ".join(f"{name}={value}" for name in where for value in where[name])
            raise InputError(f"no entry of {self.path} has {wanted[:200]}; check --where")
        notes = [*self.notes, f"searching {len(part.rows):,} of the rows"]
        return self._replace(faq=part.faq, notes=notes, where=where, rows=part.rows)

    def build(
        self, models: Models, *, earlier: Saved | None = None, anew: bool = False, **options: Any
    ) -> Index:
        """Return the index. A saved one needs its own models, unless it is to be made ``anew``.

        What the user set or calibrated in the ``earlier`` index stays, unless a saved one has such
        a threshold of its own.
        """
        notes = self.notes + ([changes(earlier.stored.faq, self.faq)] if earlier else [])
        if not self.saved:
            return Index(models, self.faq, earlier, notes=notes, rows=self.rows, **options)
        stored, vectors = self.saved
        if not anew:
            check_models(models, stored, self.path)
        if earlier and stored.threshold.source == "faq" != earlier.stored.threshold.source:
            kept = earlier.stored
            stored = replace(stored, threshold=kept.threshold, labelled=kept.labelled)
        whole = Index(models, stored.faq, Saved(stored, vectors), notes=notes, **options)
        index = whole.filtered(self.where)
        assert index, "only() has found entries"
        index.notes = whole.notes
        return index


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
