"""The file of a saved index: a line that vouches for it, a line of JSON, and the vectors.

The structures that speed up a search are made again at each load, so the file does not depend on
any library's version.
"""

import hashlib
import re
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec
import numpy as np

from qmkit.atomic import whole_file
from qmkit.errors import InputError
from qmkit.files.faq import Faq
from qmkit.scoring.nearest import Vectors
from qmkit.search.corpus import LabelledQueries
from qmkit.search.models import Identity
from qmkit.search.threshold import Threshold

FORMAT = 2
"""Format 2 encodes the whole corpus, folded and without boilerplate, and keeps labelled queries."""
_SIGNATURE = b"qmkit index "
_FIRST_LINE = re.compile(_SIGNATURE + rb"(\d{1,9}) (.*)\n")


class Stored(msgspec.Struct, frozen=True):
    """All of an index but its vectors."""

    matcher: Identity
    retriever: Identity
    threshold: Threshold
    faq: Faq
    encoded: list[str] | None = None
    """What each vector was made from. In format 1, that is the wording as it was written."""
    labelled: LabelledQueries = msgspec.field(default_factory=LabelledQueries)

    def __post_init__(self) -> None:
        if self.encoded is not None and len(self.encoded) < len(self.faq.wordings):
            raise ValueError("its wordings and their plain forms do not fit together")


class Saved(NamedTuple):
    """The content of an index."""

    stored: Stored
    vectors: Vectors


class DamagedIndexError(InputError):
    """An index is not as it was written."""

    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(f"the index {path} is damaged: {problem}; copy or build it again")


def is_index(path: Path) -> bool:
    """Tell a saved index from a FAQ."""
    try:
        if not path.is_file():
            return False
        with path.open("rb") as stream:
            return stream.read(len(_SIGNATURE)) == _SIGNATURE
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def _read_checksum(path: Path, stream: BinaryIO) -> bytes | None:
    first = _FIRST_LINE.fullmatch(stream.readline(1000))
    if first and int(first[1]) > FORMAT:
        raise InputError(
            f"the index {path} has format {int(first[1])}, newer than the {FORMAT} that this "
            "qmkit reads; upgrade qmkit"
        )
    return first[2] if first else None


def check_target(path: Path) -> None:
    """Refuse to write an index over any other file, or over one of a later format."""
    if not path.parent.is_dir():
        raise InputError(f"there is no folder {path.parent} for the index; choose another place")
    if is_index(path):
        with path.open("rb") as stream:
            _read_checksum(path, stream)
    elif path.is_dir() or (path.is_file() and path.stat().st_size):
        raise InputError(f"{path} is not an index, and would be lost; name another file")


def write_index(path: Path, saved: Saved) -> None:
    """Replace an index in one step, so that a reader gets the old one or the new."""
    check_target(path)
    stored, vectors = saved
    content = (
        msgspec.json.Encoder(enc_hook=str).encode(stored) + b"\n" + vectors.astype("<f2").tobytes()
    )
    with whole_file(path) as stream:
        stream.write(_SIGNATURE + f"{FORMAT} {hashlib.sha256(content).hexdigest()}\n".encode())
        stream.write(content)


def read_index(path: Path) -> Saved:
    """Read an index, refusing one that is missing, damaged or too new."""
    if not is_index(path):
        problem = "is not an index" if path.exists() else "does not exist"
        raise InputError(f"{path} {problem}; make one with qm-search FAQ --index")
    with path.open("rb") as stream:
        expected, described, numbers = (
            _read_checksum(path, stream),
            stream.readline(),
            stream.read(),
        )
    digest = hashlib.sha256(described)
    digest.update(numbers)
    if digest.hexdigest().encode() != expected:
        raise DamagedIndexError(path, "it does not match its checksum")
    try:
        stored = msgspec.json.decode(described, type=Stored)
        vectors = np.frombuffer(numbers, "<f2").reshape(
            len(stored.encoded or stored.faq.wordings), -1
        )
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise DamagedIndexError(path, str(error)) from error
    widened = vectors.astype(np.float32)
    if not (widened.size and widened.min() >= -1 and widened.max() <= 1):
        raise DamagedIndexError(path, "it does not hold unit vectors")
    return Saved(stored, widened)
