"""The default model, which is built into the user's cache on first use."""

import logging
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from qmkit.errors import InputError, QmError
from qmkit.model.calibration import Calibration, Curve

NAME = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
CALIBRATION = Calibration(
    chinese=Curve(3.013, -4.117, 0.99),
    other=Curve(12.595, -9.782, 0.0, -1.775),
    threshold=0.5,
    fitted_on="the dev splits of LCQMC (Chinese) and Quora Question Pairs (other languages)",
    conflicts={"word": 0.75},
)
"""Printed by ``benchmarks/calibrate_default.py``."""

_BUILD = "5.0"
"""Raise this when the export or the calibration changes, so that caches are built anew."""

_log = logging.getLogger("qmkit")


def default_folder() -> Path:
    """Return where the default model is, or will be."""
    try:
        cache = Path(os.environ.get("QM_CACHE") or user_cache_path("qmkit")).expanduser()
    except RuntimeError as error:
        raise QmError("the default model needs a home folder; set HOME or QM_CACHE") from error
    return cache / f"default-{_BUILD}"


def load_default[T](load: Callable[[Path], T]) -> T:
    """Call ``load`` on the default model, building it if it is absent or damaged."""
    folder = default_folder()
    with suppress(InputError):
        return load(folder)

    from filelock import FileLock

    from qmkit.export.pipeline import export

    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.parent / "build.lock"):
            with suppress(InputError):  # Another process may have built it meanwhile.
                return load(folder)
            _log.info("building the default model, once, in %s (a 480 MB download)", folder)
            # Under the lock, any draft is what a killed build left behind.
            for stale in (folder, *folder.parent.glob(".qm-*")):
                shutil.rmtree(stale, ignore_errors=True)
            export("default", folder, quantize=True)
    except OSError as error:
        raise QmError(
            f"cannot build the default model in {folder.parent}: {error.strerror or error}; "
            "set QM_CACHE to a writable folder with 1 GB free"
        ) from error
    return load(folder)
