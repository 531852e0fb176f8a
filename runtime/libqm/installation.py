"""Where ``libqm`` is installed, and whether it can run from there."""

import ctypes
import os
import sys
from pathlib import Path

from qmkit.errors import QmError

PREFIX = Path(__file__).parent
LIBRARY = PREFIX / "lib/libqm.so"


def python_library() -> Path:
    """Return the libpython that ``libqm`` loads. It is asked, so the two cannot disagree.

    Raises:
        QmError: There is none, or there is no ``libqm``.
    """
    if not LIBRARY.exists():
        fix = "install qmkit again" if sys.platform == "linux" else "it is built only on Linux"
        raise QmError(f"{LIBRARY} is missing; {fix}")
    library, found = ctypes.CDLL(str(LIBRARY)), ctypes.c_char_p()
    library.qm_last_error.restype = ctypes.c_char_p
    library.qm_python_library(ctypes.byref(found))
    if not found.value:
        raise QmError(f"libqm cannot run: {os.fsdecode(library.qm_last_error())}")
    return Path(os.fsdecode(found.value))
