"""Token ids for a question or a pair, cut to the model's length."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import chain
from pathlib import Path

from msgspec import Struct

from qmkit.text.comparison import Comparison, compare
from qmkit.text.foreign import ForeignText
from qmkit.text.rules import TextRules
from qmkit.text.tagger import DICTIONARY, Tagger

Item = str | tuple[str, str]
"""What the network reads at once: a normalized question, or a pair of them."""
Splitter = Callable[[list[str]], list[list[int]]]

_XLMR_UNKNOWN = 3
_WORTH_A_THREAD = 32
"""Texts. SentencePiece splits a list on a new thread, and holds no GIL meanwhile."""
_AT_ONCE = 256


class Tokens(Struct, frozen=True, gc=False):
    """One input of the graph.

    A window's worth of lists would set off full garbage collections, whose cost grows with the
    caller's heap. The collector soon forgets a tuple of numbers.
    """

    ids: Sequence[int]
    second_from: int
    """Where the second segment starts."""
    cut: bool
    tags: tuple[list[int], ...] = ()
    """For each text, the ids of its parts of speech."""


def _load_splitter(path: Path) -> Splitter:
    """Return a function from texts to their ids, without special tokens.

    Neither library's pool is used: they follow the host's cores, not the quota.
    """
    if path.suffix == ".json":
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_buffer(path.read_bytes())
        tokenizer.encode_special_tokens = True  # A typed "[SEP]" is text.
        return lambda texts: [tokenizer.encode(t, add_special_tokens=False).ids for t in texts]

    from sentencepiece import SentencePieceProcessor

    encode = SentencePieceProcessor(model_proto=path.read_bytes(), num_threads=1).encode

    def split(texts: list[str]) -> list[list[int]]:
        found = map(encode, texts) if len(texts) < _WORTH_A_THREAD else encode(texts)
        # XLM-R's vocabulary is SentencePiece's, moved up by one, with "unknown" put elsewhere.
        return [[piece + 1 if piece else _XLMR_UNKNOWN for piece in own] for own in found]

    return split


def _is_unknown(split: Splitter, char: str) -> bool:
    """Tell whether a vocabulary lacks a character: it reads the same as two of the rarest do."""
    first, second, own = split(["\U0002a6a4", "\U0002a6a5", char])
    return own == first == second and not char.isascii()


class Tokenizer:
    """Applies a model's template and length to its tokenizer's ids."""

    keeps_end = False
    """A long text loses its start, not its end."""

    def __init__(self, folder: Path, rules: TextRules) -> None:
        self.rules = rules
        self.split = _load_splitter(folder / rules.tokenizer)
        self.is_unknown = cache(partial(_is_unknown, self.split))
        self._tagger = Tagger(folder / DICTIONARY) if rules.tags else None
        self._foreign = ForeignText(folder, rules.languages) if rules.languages else None
        # 0 is padding, and 1 a tag that the model has not met.
        self._tag_ids = {tag: number for number, tag in enumerate(rules.tags, 2)}
        template = rules.template
        self._room = rules.max_length - template.size + template.apart * len(template.middle)

    def compare(self, pair: tuple[str, str]) -> Comparison:
        """Return what the model is to read of a pair, and the pair's conflicts."""
        return compare(pair, self.is_unknown)

    def is_foreign(self, prepared: tuple[str, ...]) -> bool:
        """Tell whether no question is empty, and one is outside the vocabulary's languages."""
        if not (self._foreign and all(prepared)):
            return False
        prefix = len(self.rules.normalizer.prefix)
        return any(self._foreign(text[prefix:]) for text in prepared)

    def encode(self, item: Item) -> Tokens:
        """Encode one input."""
        return self.encode_all([item])[0]

    def encode_all(self, items: Sequence[Item]) -> list[Tokens]:
        """Encode several, which is faster than one by one."""
        tokens: list[Tokens] = []
        for start in range(0, len(items), _AT_ONCE):
            some = items[start : start + _AT_ONCE]
            texts = chain.from_iterable((i,) if isinstance(i, str) else i for i in some)
            ids = iter(self.split(list(texts)))
            tokens += [self._assemble(item, ids) for item in some]
        return tokens

    def _assemble(self, item: Item, ids: Iterator[list[int]]) -> Tokens:
        template, first = self.rules.template, next(ids)
        middle, second = ([], []) if isinstance(item, str) else (template.middle, next(ids))
        size = len(first) + len(second)
        if template.apart:
            first, second = self._cut(first, self._room), self._cut(second, self._room)
        elif size > self._room:
            # The longer text gives way first, and takes the odd token if both must.
            short = min(len(first), len(second), self._room // 2)
            keep = self._room - short if len(first) > len(second) else short
            first, second = self._cut(first, keep), self._cut(second, self._room - keep)
        return Tokens(
            (*template.start, *first, *middle, *second, *template.end),
            len(template.start) + len(first) + template.first_segment_extra,
            size > len(first) + len(second),
            tuple(map(self._tag, item)) if self._tagger and not isinstance(item, str) else (),
        )

    def _cut[T](self, items: list[T], size: int) -> list[T]:
        return items[max(len(items) - size, 0) :] if self.keeps_end else items[:size]

    def _tag(self, text: str) -> list[int]:
        assert self._tagger
        tags = self._cut(
            self._tagger.tag(text, len(text) if self.keeps_end else self._room), self._room
        )
        return [self._tag_ids.get(tag, 1) for tag in tags] or [1]
