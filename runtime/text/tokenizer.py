"""Token ids for a question or a pair, cut to the model's length."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from qmkit.text.rules import TextRules

Splitter = Callable[[str], list[int]]

_XLMR_UNKNOWN = 3


class Tokens(NamedTuple):
    """One input of the graph."""

    ids: list[int]
    second_from: int
    """Where the second segment starts."""
    cut: bool


def _load_splitter(path: Path) -> Splitter:
    """Return a function from text to ids, without special tokens.

    Neither library's batch call is used: their pools follow the host's cores, not the quota.
    """
    if path.suffix == ".json":
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_buffer(path.read_bytes())
        tokenizer.encode_special_tokens = True  # A typed "[SEP]" is text.
        return lambda text: tokenizer.encode(text, add_special_tokens=False).ids

    from sentencepiece import SentencePieceProcessor

    pieces = SentencePieceProcessor(model_proto=path.read_bytes())
    # XLM-R's vocabulary is SentencePiece's, moved up by one, with "unknown" put elsewhere.
    return lambda text: [piece + 1 if piece else _XLMR_UNKNOWN for piece in pieces.encode(text)]


class Tokenizer:
    """Applies a model's template and length to its tokenizer's ids."""

    def __init__(self, folder: Path, rules: TextRules) -> None:
        self.rules = rules
        self._split = _load_splitter(folder / rules.tokenizer)
        self._room = rules.max_length - rules.template.size

    def encode(self, item: str | tuple[str, str]) -> Tokens:
        """Encode a normalized question, or a pair of them."""
        template = self.rules.template
        if isinstance(item, str):
            first, second = self._split(item), []
        else:
            first, second = map(self._split, item)
        cut = len(first) + len(second) > self._room
        if cut:
            # The longer text gives way first, and takes the odd token if both must.
            short = min(len(first), len(second), self._room // 2)
            keep = self._room - short if len(first) > len(second) else short
            first, second = first[:keep], second[: self._room - keep]
        ids = template.start + first + template.middle + second + template.end
        return Tokens(ids, len(template.start) + len(first) + template.first_segment_extra, cut)
