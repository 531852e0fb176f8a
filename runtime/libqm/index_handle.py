"""What a ``qm_index`` stands for."""

import threading
from pathlib import Path

import msgspec

from qmkit.files.rows import as_text
from qmkit.scoring.matcher import Matcher
from qmkit.search.filters import parse_where
from qmkit.search.index import Hit, Index
from qmkit.search.models import Models
from qmkit.search.opening import read_source
from qmkit.search.stored import Saved

_Fields = tuple[int, float, bool, bool, bytes, bytes, bytes, bytes]
"""Those of a ``qm_hit``, with its ``suggest`` after ``match``."""


class IndexHandle:
    """An index that can be replaced while other threads search it."""

    def __init__(
        self,
        matcher: Matcher,
        retriever: Matcher | None,
        path: str,
        *,
        columns: str | None,
        **options: float | None,
    ) -> None:
        self._models, self._columns, self._options = Models(matcher, retriever), columns, options
        self._replacing = threading.Lock()
        self._index = self._open(path, None)

    def _open(self, path: str, earlier: Saved | None) -> Index:
        source = read_source(Path(path).expanduser().absolute(), self._columns)
        return source.build(self._models, earlier=earlier, anew=False, **self._options)

    def reload(self, path: str) -> None:
        """Switch to another file's content once it is ready."""
        with self._replacing:
            self._index = self._open(path, self._index.content())

    def search(self, queries: list[str], top_k: int, conditions: list[str]) -> list[list[_Fields]]:
        """Return the hits of each query, among the entries that meet the conditions."""
        index, encoded = self._index, dict[int, tuple[bytes, bytes, bytes]]()

        def fields(hit: Hit) -> _Fields:
            if hit.row not in encoded:
                at = index.faq.id_column
                key = as_text(None if at is None else index.faq.rows[hit.row][at]).encode()
                entry = msgspec.json.encode(hit.entry, enc_hook=str)
                encoded[hit.row] = as_text(hit.answer).encode(), key, entry
            question = hit.question.encode()
            return hit.row, hit.score, hit.match, hit.suggest, question, *encoded[hit.row]

        found = index.search(queries, top_k, where=parse_where(conditions))
        return [list(map(fields, hits)) for hits in found]
