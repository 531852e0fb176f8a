"""The files of this environment that ``libqm`` needs in order to score."""

import importlib.metadata
import importlib.util
import re
import subprocess
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from qmkit.errors import QmError
from qmkit.scoring.session import import_onnxruntime

Part = tuple[Path, Path]
"""A file, and its place under the folder that it is copied to."""

_OTHER_JOBS = {
    "filelock", "huggingface-hub", "jinja2", "ml-dtypes", "onnx", "rich", "typer", "xlsxwriter",
}  # fmt: skip
"""Packages that only download, export or serve the commands."""
_UNUSED_STANDARD = re.compile(
    r"(site-packages|dist-packages|config-.*|test|idlelib|ensurepip|pydoc_data|venv"
    r"|tkinter|turtle.*|curses|sitecustomize\.py)(/.*)?"
    r"|lib-dynload/(_test|_xx|xx|_ctypes_test|_tkinter|_curses|readline|_g?dbm).*"
)
_UNUSED_INSTALLED = re.compile(
    r"\.\./.*|(.*/)?(__pycache__|tests)/.*|.*/direct_url\.json"
    r"|onnxruntime/capi/libonnxruntime\.so.*|jieba/(lac_small|analyse)/.*"
)
_UNUSED_OWN = "commands", "evaluation", "export", "serve", "train", "src", "include", "lib"
_GLIBC = re.compile(r"(ld-linux.*|lib(c|m|mvec|dl|rt|util|pthread|resolv))\.so.*")


def standard_library() -> Iterator[Part]:
    """Yield Python's own modules, without its tests, editor and terminal libraries."""
    for file, place in _under(Path(sysconfig.get_path("stdlib")), "site-packages", "test"):
        if not _UNUSED_STANDARD.fullmatch(place.as_posix()):
            yield file, place


def packages() -> Iterator[Part]:
    """Yield the runtime and what it depends on, with their licences."""
    # In an editable installation, qmkit's files are not where its record says.
    for name in "qmkit", "qmkit.gml_native":
        spec = importlib.util.find_spec(name)
        assert spec and spec.origin
        for file, place in _under(Path(spec.origin).parent, *_UNUSED_OWN):
            yield file, Path(*name.split("."), place)
    is_gpu = import_onnxruntime().package_name == "onnxruntime-gpu"
    for package in _needed(Requirement("qmkit[gpu]" if is_gpu else "qmkit[cpu]"), set()):
        if package.files is None:
            raise QmError(f"{package.name} has no record of its files; install it with pip")
        for listed in package.files:
            own_code = package.name == "qmkit" and not listed.parts[0].endswith(".dist-info")
            if not (own_code or _UNUSED_INSTALLED.fullmatch(listed.as_posix())):
                yield Path(listed.locate()), Path(listed)


def linked_libraries(binaries: Iterable[Path]) -> set[Path]:
    """Return the libraries that these load from outside their packages, but for glibc."""
    files = [file.resolve() for file in binaries]
    listing = subprocess.run(["ldd", *files], capture_output=True, check=False).stdout
    linked = re.findall(r"(\S+) => (/.*) \(0x", listing.decode(sys.getfilesystemencoding()))
    return {
        Path(file)
        for name, file in linked
        if not _GLIBC.fullmatch(name) and Path(file).resolve() not in files
    }


def _under(folder: Path, *unused: str, place: Path = Path()) -> Iterator[Part]:
    for entry in folder.iterdir():
        if entry.is_file():
            yield entry, place / entry.name
        elif entry.is_dir() and entry.name not in ("__pycache__", *unused):
            yield from _under(entry, *unused, place=place / entry.name)


def _needed(wanted: Requirement, seen: set[str]) -> Iterator[importlib.metadata.Distribution]:
    name = canonicalize_name(wanted.name)
    if name in _OTHER_JOBS or (key := f"{name}{sorted(wanted.extras)}") in seen:
        return
    seen.add(key)
    try:
        package = importlib.metadata.distribution(name)
    except importlib.metadata.PackageNotFoundError as error:
        raise QmError(f"{name} is not installed; install qmkit again with its extra") from error
    yield package
    for need in map(Requirement, package.requires or ()):
        extras = "", *wanted.extras
        if not need.marker or any(need.marker.evaluate({"extra": extra}) for extra in extras):
            yield from _needed(need, seen)
