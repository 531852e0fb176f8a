"""A folder with ``libqm``, its runtime and a model, which needs nothing else but glibc."""

import compileall
import os
import shutil
import sys
import sysconfig
import warnings
from collections.abc import Iterator
from pathlib import Path
from py_compile import PycInvalidationMode

from qmkit.atomic import whole_folder
from qmkit.errors import InputError
from qmkit.libqm import parts
from qmkit.libqm.installation import PREFIX, python_library
from qmkit.model.manifest import (
    FILES,
    WEIGHTS,
    encoder_folders,
    read_manifest,
    small_files,
    verify_files,
)

_LISTING = "files.txt"
# src/layout.c looks in these places.
_HOME = Path("python")
_STANDARD = _HOME / f"lib/python{sysconfig.get_python_version()}"
_SPARE = _HOME / "spare"


def check_target(target: Path, *, force: bool) -> None:
    """Refuse to replace anything without ``force``, and with it, anything but our own files."""
    if not os.path.lexists(target) or (target.is_dir() and not any(target.iterdir())):
        return
    listing = target / _LISTING
    if not (listing.is_file() and (target / "lib/libqm.so").is_file()):
        raise InputError(f"{target} exists and qm-bundle did not make it; choose another place")
    if foreign := set(_files_in(target)) - {_LISTING, *listing.read_text("utf-8").splitlines()}:
        raise InputError(f"{target} also holds {min(foreign)}; move that, or choose another place")
    if not force:
        raise InputError(f"{target} exists; add --force to replace it")


def bundle(model: Path, target: Path, *, force: bool = False) -> dict[str, int]:
    """Write the folder, and return the bytes of its model and of all the rest."""
    check_target(target, force=force)
    files = {place: file for file, place in _model(model, Path("model"))}
    files |= {place: file for file, place in _runtime()}
    with whole_folder(target, replace=force) as draft:
        for place, file in files.items():
            (draft / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, draft / place)
        # Copying changes files' times, and the folder may be read-only where it ends up.
        with warnings.catch_warnings(action="ignore"):
            compileall.compile_dir(
                draft / _HOME,
                quiet=2,
                stripdir=str(draft),
                optimize=0,
                invalidation_mode=PycInvalidationMode.UNCHECKED_HASH,
            )
        names = _files_in(draft)
        (draft / _LISTING).write_text("".join(f"{name}\n" for name in names), "utf-8")
        sizes = {"model": 0, "runtime": 0}
        for name in names:
            part = "model" if name.startswith("model/") else "runtime"
            sizes[part] += (draft / name).stat().st_size
        check_target(target, force=force)
    return sizes


def _files_in(folder: Path) -> list[str]:
    found = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted(path.relative_to(folder).as_posix() for path in found)


def _model(folder: Path, place: Path) -> Iterator[parts.Part]:
    """Yield a model's own files. Whatever else is kept beside them may be private."""
    manifest = read_manifest(folder)
    verify_files(folder, manifest, [*small_files(folder, manifest), WEIGHTS])
    yield from ((folder / name, place / name) for name in FILES if (folder / name).is_file())
    for encoder in encoder_folders(folder, manifest):
        yield from _model(encoder, place / encoder.relative_to(folder))


def _runtime() -> Iterator[parts.Part]:
    for file in *PREFIX.glob("include/*"), *PREFIX.glob("lib/**/*.*"):
        yield file, file.relative_to(PREFIX)
    libpython = python_library()
    python = [
        (libpython, _HOME / "lib" / libpython.name),
        *((file, _STANDARD / place) for file, place in parts.standard_library()),
        *((file, _STANDARD / "site-packages" / place) for file, place in parts.packages()),
    ]
    yield from python
    base = Path(sys.base_prefix).resolve()
    binaries = (file for file, _ in python if ".so" in file.suffixes)
    for file in sorted(parts.linked_libraries(binaries)):
        # A Python with libraries of its own, such as conda's, finds them beside libpython.
        private = base != Path("/usr") and file.parent.resolve() == base / "lib"
        yield file, (_HOME / "lib" if private else _SPARE) / file.name
