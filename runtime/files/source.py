"""From a path or standard input to text that can be read more than once."""

import io
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from compression import gzip, zstd
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, TextIO, cast

import chardet

from qmkit.errors import InputError
from qmkit.files.rows import MAX_LINE, LineError

_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("gb18030", "big5hkscs", "cp932", "cp949", "cp1251", "cp1252", "mac-roman"),
)
_ZSTD = b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"
"""A frame, or the skippable frame with which pzstd starts a file."""
_SAMPLE = 1 << 16
_SURROGATE = re.compile("[\ud800-\udfff]")


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Yield a seekable, decompressed stream. ``-`` is standard input."""
    with ExitStack() as stack:
        try:
            stream: IO[bytes] = (
                sys.stdin.buffer if str(path) == "-" else stack.enter_context(path.open("rb"))
            )
        except OSError as error:
            raise InputError(f"{error.strerror}; name a file of questions") from error
        if not stream.seekable() or stream.tell():
            spool = stack.enter_context(tempfile.SpooledTemporaryFile(1 << 23))
            shutil.copyfileobj(stream, spool)
            stream = spool
        if starts_with(stream, b"\x1f\x8b"):
            stream = cast("IO[bytes]", stack.enter_context(gzip.GzipFile(None, "rb", 0, stream)))
        elif starts_with(stream, *_ZSTD):
            stream = cast("IO[bytes]", stack.enter_context(zstd.ZstdFile(stream)))
        yield stream


def starts_with(stream: IO[bytes], *signatures: bytes) -> bool:
    """Tell whether the stream starts with one of the signatures, and rewind it."""
    stream.seek(0)
    found = stream.read(8).startswith(signatures)
    stream.seek(0)
    return found


def detect_encoding(stream: IO[bytes]) -> str:
    """Name the encoding."""
    guess = chardet.detect(_telling_bytes(stream), include_encodings=_ENCODINGS)
    # Damaged UTF-8 fits some code page, with no confidence. Read as UTF-8, its line gets named.
    return guess["encoding"] if guess["encoding"] and guess["confidence"] > 0.015 else "utf-8"


def _telling_bytes(stream: IO[bytes]) -> bytes:
    """Return the first lines that are not ASCII: among English, a few Chinese rows would drown."""
    stream.seek(0)
    if b"\0" in (start := stream.read(_SAMPLE)):  # UTF-16 and UTF-32 cannot be split by bytes.
        return start
    stream.seek(0)
    sample = bytearray()
    while len(sample) < _SAMPLE and (block := stream.read(_SAMPLE)):
        block += (rest := stream.readline(4 * MAX_LINE))
        if not block.isascii():
            sample += b"".join(line for line in block.splitlines(True) if not line.isascii())
        if len(rest) == 4 * MAX_LINE and b"\r" not in rest:  # This line will be refused.
            break
    return bytes(sample)


@contextmanager
def open_text(stream: IO[bytes], encoding: str) -> Iterator[TextIO]:
    """Yield the stream as text from its start. Bytes that do not decode become surrogates."""
    stream.seek(0)
    try:
        text = io.TextIOWrapper(stream, encoding, errors="surrogateescape", newline="")
    except LookupError as error:
        raise InputError(f"unknown encoding {encoding!r}; try utf-8 or gb18030") from error
    try:
        yield text
    except UnicodeError as error:
        raise InputError(f"the file is not {encoding} text; name its --encoding") from error
    finally:
        if not stream.closed:
            text.detach()


def check_decoded(line: int, text: str) -> None:
    """Refuse text that holds undecoded bytes or half of a surrogate pair."""
    if _SURROGATE.search(text):
        raise LineError(
            line, "this is not valid Unicode text; save the file as UTF-8 or name its --encoding"
        )


def read_lines(text: TextIO) -> Iterator[str]:
    """Yield lines with their endings, never holding more than the limit."""
    for number, line in enumerate(iter(partial(text.readline, MAX_LINE + 1), ""), 1):
        if len(line) > MAX_LINE:
            raise LineError(
                number, f"the line is over the limit of {MAX_LINE:,} characters; shorten its cells"
            )
        check_decoded(number, line)
        yield line.lstrip("\ufeff")
