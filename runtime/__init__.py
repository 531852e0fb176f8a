"""Decide whether two questions mean the same, in Chinese and English."""

import os

from qmkit.errors import InputError, QmError
from qmkit.gml.options import GmlOptions
from qmkit.scoring.matcher import Matcher

# onnxruntime reads this when it is first imported, which waits until a model is loaded.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__all__ = ["GmlOptions", "InputError", "Matcher", "QmError"]
