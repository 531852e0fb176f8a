"""Decide whether two questions mean the same, in Chinese and English."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from qmkit.errors import InputError, QmError
from qmkit.gml.options import GmlOptions
from qmkit.scoring.matcher import Matcher

if TYPE_CHECKING:
    from qmkit.dedup.duplicates import Groups, deduplicate
    from qmkit.search.index import Hit, Index

# onnxruntime reads this when it is first imported, which waits until a model is loaded.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__all__ = [
    "GmlOptions", "Groups", "Hit", "Index", "InputError", "Matcher", "QmError", "deduplicate",
]  # fmt: skip

_ON_DEMAND = {
    **dict.fromkeys(("Groups", "deduplicate"), "dedup.duplicates"),
    **dict.fromkeys(("Hit", "Index"), "search.index"),
}


def __getattr__(name: str) -> Any:
    """Import search when it is first used, as scoring need not wait for faiss."""
    if name not in _ON_DEMAND:
        raise AttributeError(f"module 'qmkit' has no attribute {name!r}")
    return getattr(import_module(f"qmkit.{_ON_DEMAND[name]}"), name)
