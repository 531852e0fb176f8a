"""Token ids for a question or a pair, cut to the model's length."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeVar

from qmkit.text.foreign import ForeignText
from qmkit.text.rules import TextRules
from qmkit.text.tagger import DICTIONARY, Tagger

T = TypeVar("T")
Splitter = Callable[[str], list[int]]

_XLMR_UNKNOWN = 3


class Tokens(NamedTuple):
    """One input of the graph."""

    ids: list[int]
    second_from: int
    """Where the second segment starts."""
    cut: bool
    tags: tuple[list[int], ...] = ()
    """For each text, the ids of its parts of speech."""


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

    keeps_end = False
    """A long text loses its start, not its end."""

    def __init__(self, folder: Path, rules: TextRules) -> None:
        self.rules = rules
        self.split = _load_splitter(folder / rules.tokenizer)
        self._tagger = Tagger(folder / DICTIONARY) if rules.tags else None
        self._foreign = ForeignText(folder, rules.languages) if rules.languages else None
        # 0 is padding, and 1 a tag that the model has not met.
        self._tag_ids = {tag: number for number, tag in enumerate(rules.tags, 2)}
        template = rules.template
        self._room = rules.max_length - template.size + template.apart * len(template.middle)

    def is_foreign(self, prepared: tuple[str, ...]) -> bool:
        """Tell whether no question is empty, and one is outside the vocabulary's languages."""
        if not (self._foreign and all(prepared)):
            return False
        prefix = len(self.rules.normalizer.prefix)
        return any(self._foreign(text[prefix:]) for text in prepared)

    def encode(self, item: str | tuple[str, str]) -> Tokens:
        """Encode a normalized question, or a pair of them."""
        template = self.rules.template
        if isinstance(item, str):
            first, middle, second = self.split(item), [], []
        else:
            first, middle, second = self.split(item[0]), template.middle, self.split(item[1])
        size = len(first) + len(second)
        if template.apart:
            first, second = self._cut(first, self._room), self._cut(second, self._room)
        elif size > self._room:
            # The longer text gives way first, and takes the odd token if both must.
            short = min(len(first), len(second), self._room // 2)
            keep = self._room - short if len(first) > len(second) else short
            first, second = self._cut(first, keep), self._cut(second, self._room - keep)
        return Tokens(
            template.start + first + middle + second + template.end,
            len(template.start) + len(first) + template.first_segment_extra,
            size > len(first) + len(second),
            tuple(map(self._tag, item)) if self._tagger and not isinstance(item, str) else (),
        )

    def _cut(self, items: list[T], size: int) -> list[T]:
        return items[max(len(items) - size, 0) :] if self.keeps_end else items[:size]

    def _tag(self, text: str) -> list[int]:
        assert self._tagger
        tags = self._cut(
            self._tagger.tag(text, len(text) if self.keeps_end else self._room), self._room
        )
        return [self._tag_ids.get(tag, 1) for tag in tags] or [1]
