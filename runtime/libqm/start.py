"""The first Python that ``libqm`` runs. It is run by its path, as qmkit may not be importable."""

import importlib.util
import io
import os
import site
import sys
from pathlib import Path


class _Silence(io.TextIOBase):
    """Unlike the null device, it holds no descriptor that a daemon could close and reuse."""

    def write(self, text: str) -> int:
        return len(text)


def start(own_path: bytes, python_is_ours: bool) -> object:
    """Return the bridge's capsule, or in bytes the reason why it cannot be imported."""
    try:
        if python_is_ours:
            sys.stdout = sys.stderr = _Silence()
        if "qmkit" not in sys.modules and not importlib.util.find_spec("qmkit"):
            site.addsitedir(str(Path(os.fsdecode(own_path)).parents[2]))
        return importlib.import_module("qmkit.libqm._bridge").capsule
    except BaseException as error:
        return f"{type(error).__name__}: {error}".encode(errors="replace")
