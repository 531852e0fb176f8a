"""The HTTP service. All but its limits needs the ``serve`` extra."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from qmkit.errors import QmError
from qmkit.serve.limits import Limits

if TYPE_CHECKING:
    from qmkit.serve.app import create_app

__all__ = ["Limits", "create_app"]


def __getattr__(name: str) -> Any:
    if name != "create_app":
        raise AttributeError(f"module 'qmkit.serve' has no attribute {name!r}")
    try:
        return import_module("qmkit.serve.app").create_app
    except ModuleNotFoundError as error:
        raise QmError(
            f"serving needs {error.name}; install qmkit with its [serve] extra"
        ) from error
