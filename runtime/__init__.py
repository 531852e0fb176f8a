"""Decide whether two questions mean the same, in Chinese and English."""

import os
from typing import TYPE_CHECKING

from qmkit.errors import InputError, QmError

# onnxruntime reads this once, when it is first imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

if TYPE_CHECKING:
    from qmkit.scoring.matcher import Matcher

__all__ = ["InputError", "Matcher", "QmError"]


def __getattr__(name: str) -> "type[Matcher]":
    """Import the scoring stack on first use, so that ``--help`` and bad input answer at once."""
    if name != "Matcher":
        raise AttributeError(f"module 'qmkit' has no attribute {name!r}")
    from qmkit.scoring.matcher import Matcher

    return Matcher
