"""Reading a user's jieba dictionary."""

from pathlib import Path

from qmkit.errors import InputError
from qmkit.files import source
from qmkit.train.data import NORMALIZER

_LONGEST_LINE = 200


def read_dictionary(path: Path) -> str:
    """Return its lines of ``word [frequency] [tag]``, normalized as the questions will be."""
    try:
        with (
            source.open_bytes(path) as stream,
            source.open_text(stream, source.detect_encoding(stream)) as text,
        ):
            lines = [" ".join(NORMALIZER.apply(line).split()) for line in source.read_lines(text)]
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    for number, line in enumerate(lines, 1):
        if len(line) > _LONGEST_LINE or "," in line:
            raise InputError(
                f"{path}: line {number} is not one entry; "
                "write a word on each line, then optionally a frequency and a tag, after spaces"
            )
    if not any(lines):
        raise InputError(f"{path} has no words; write one on each line")
    return "".join(f"{line}\n" for line in lines if line)
