"""Refusing what a caller passes as questions but is not valid text."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from qmkit.errors import InputError
from qmkit.files.rows import MAX_CELL
from qmkit.scoring.batches import pair_windows


def checked_windows(
    pairs: Iterable[Sequence[str]], columns: str | None = None
) -> Iterator[list[tuple[str, str]]]:
    """Yield a caller's pairs, or those of a table, checked, a window at a time."""
    if not isinstance(pairs, list):
        from qmkit.files import frames  # A list need not wait for the readers.
        from qmkit.files import pairs as pair_files

        if frames.is_table(pairs):
            pairs, columns = pair_files.pairs_of(pairs, columns), None
    if columns is not None:
        raise InputError("a list of pairs has no columns; pass a table, or leave columns out")
    return pair_windows(checked_pair(f"pairs[{n}]", pair) for n, pair in enumerate(pairs))


def checked_pair(name: str, pair: Sequence[str]) -> tuple[str, str]:
    """Return two strings of valid text, or refuse them by ``name``."""
    if isinstance(pair, str) or not isinstance(pair, Sequence | np.ndarray) or len(pair) != 2:
        raise InputError(f"{name} is not two questions; pass a list of (a, b) tuples")
    return checked_text(name, pair[0]), checked_text(name, pair[1])


def checked_text(name: str, text: str) -> str:
    """Return a string of valid text, or refuse it by ``name``."""
    if not isinstance(text, str):
        raise InputError(f"{name} holds {type(text).__name__}; questions must be str")
    if len(text) > MAX_CELL:
        raise InputError(f"{name} is over the limit of {MAX_CELL:,} characters")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"{name} holds a lone surrogate; decode it anew") from error
    return text
