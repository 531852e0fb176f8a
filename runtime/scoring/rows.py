"""Scoring the rows of a pair file, a window at a time."""

from collections import deque
from collections.abc import Iterable, Iterator

from qmkit.files.pairs import PairRow
from qmkit.files.rows import as_text
from qmkit.scoring.batches import in_windows
from qmkit.scoring.matcher import Matcher
from qmkit.scoring.scorer import Pair, Scored


def row_windows(rows: Iterable[PairRow]) -> Iterator[list[PairRow]]:
    """Yield the rows in windows whose size counts every cell, not only the questions."""
    return in_windows(rows, lambda row: sum(map(len, map(as_text, row.cells))))


def score_rows(
    matcher: Matcher, windows: Iterable[list[PairRow]], *, raw: bool = False, explain: bool = False
) -> Iterator[tuple[list[PairRow], Scored]]:
    """Yield each window with its results."""
    waiting: deque[list[PairRow]] = deque()

    def pairs() -> Iterator[list[Pair]]:
        for window in windows:
            waiting.append(window)
            yield [row.pair for row in window]

    for scored in matcher.stream(pairs(), raw=raw, explain=explain):
        yield waiting.popleft(), scored


def text_notes(matcher: Matcher, *, empty: int, foreign: int, cut: int) -> Iterator[str]:
    """Say how many rows the model could not read, or not to their end."""
    if empty:
        yield f"{empty:,} of the rows had an empty question, and so no score"
    if foreign:
        languages = ",".join(matcher.manifest.text.languages)
        yield (
            f"{foreign:,} of the rows had a question outside the model's languages ({languages}), "
            "and so no score; use a model that was exported without --languages for those"
        )
    if cut:
        length = matcher.manifest.text.max_length
        yield f"{cut:,} of the pairs had text cut to the model's {length} tokens"
