"""Files and folders that appear whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from qmkit.errors import InputError


@contextmanager
def _staging(target: Path) -> Iterator[Path]:
    """Yield a private folder beside ``target``, from which a rename is atomic."""
    try:
        folder = tempfile.TemporaryDirectory(prefix=".qm-", dir=target.parent)
    except OSError as error:
        raise InputError(
            f"cannot write in {target.parent}: {error.strerror}; choose another place"
        ) from error
    with folder as name:
        yield Path(name)


@contextmanager
def whole_file(target: Path) -> Iterator[BinaryIO]:
    """Yield a stream whose content replaces ``target`` if the block succeeds."""
    if target.is_dir():
        raise InputError(f"{target} is a folder; name a file to write")
    if target.exists() and not target.is_file():  # A pipe or a device must not be replaced.
        with target.open("wb") as stream:
            yield stream
        return
    target = target.resolve()
    with _staging(target) as staging:
        draft = staging / "draft"
        with draft.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


@contextmanager
def whole_folder(target: Path, *, replace: bool) -> Iterator[Path]:
    """Yield an empty folder that becomes ``target`` if the block succeeds.

    Its parent is scratch space that is removed either way.
    """
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with _staging(target) as staging:
        draft, previous = staging / "draft", staging / "previous"
        draft.mkdir()
        yield draft
        try:
            if replace and target.exists():
                target.rename(previous)
            draft.rename(target)
        except OSError as error:
            raise InputError(
                f"cannot create {target}: {error.strerror}; is another command writing there?"
            ) from error
        finally:
            if previous.exists() and not target.exists():
                previous.rename(target)
