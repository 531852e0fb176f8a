"""How many hits a query may ask for. Commands name these without waiting for faiss."""

from numbers import Integral

from qmkit.errors import InputError

TOP_K = 3
MAX_TOP_K = 1000
RERANKED = 10
"""How many answers a cross-encoder reads for each query, if fewer are asked for."""


def check_top_k(top_k: int) -> None:
    """Refuse a number of hits that is out of range."""
    if not (isinstance(top_k, Integral) and 1 <= top_k <= MAX_TOP_K):
        raise InputError(f"top_k must be from 1 to {MAX_TOP_K:,}, not {top_k}")
