"""Text that many rows of a collection share: disclaimers, signatures, tags and a form's fields."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from qmkit.text.question import Question
from qmkit.text.templates import asks, clauses, says_something, size, without_courtesy

_FEW, _MANY = 3, 5
"""So many rows must share a long passage or a label, and so many any other text."""
_LONG, _SENTENCE, _VALUE = 25, 8, 4
"""The sizes in words of a long passage, of a sentence, and of a form's short answer."""
_SUBJECT = re.compile(r"product|item|device|model|service|plan|order|产品|商品|型号|业务|设备|订单")
"""A field with such a label says what the question is about."""
_IDENTIFIER = re.compile(r"\d{4}")


class Boilerplate:
    """What some folded questions have in common that says nothing about any of them.

    A clause that many people happen to write is not boilerplate, so a short one counts only as a
    label, a tag or a last line, and a question never does.
    """

    def __init__(self, folded: Iterable[str]) -> None:
        texts = dict.fromkeys(map(without_courtesy, folded))
        rows = [parts for text in texts if len(parts := clauses(text)) > 1]
        self._counts = counts = Counter(part for parts in rows for part in set(parts))
        rows = [parts for parts in rows if max(map(counts.__getitem__, parts)) >= _FEW]
        shared = {part for parts in rows for part in self._shared(parts, len(texts))}
        # What some row consists of, or has nothing else to say beside, is somebody's question.
        kept = {part for part in shared if part in texts and size(part) < _LONG}
        for parts in rows:
            if not says_something([part for part in parts if part not in shared], 1):
                rarest = self._rarest(parts)
                kept.update(rarest if sum(map(size, rarest)) < 2 * _LONG else ())
        self._shared_parts = shared - kept
        # A footer that follows a question with no final mark starts in the question's clause.
        self._before = {
            part: before
            for parts in rows
            for before, part in pairwise(parts)
            if before in self._shared_parts and part in self._shared_parts and size(before) > 1
        }
        self._choices = _choice_labels(rows, self._shared_parts)

    def remove(self, folded: str) -> str:
        """Return a question without boilerplate or greetings, unless nothing else is left."""
        folded = without_courtesy(folded)
        if self._shared_parts and not self._shared_parts.isdisjoint(parts := clauses(folded)):
            own = [
                part.removesuffix(self._before.get(following, "")).strip()
                for label, part, following in zip(
                    ["", *parts], parts, [*parts[1:], ""], strict=False
                )
                if part not in self._shared_parts
                and not (label in self._choices and _is_choice(part))
            ]
            if says_something(own, 1):
                return without_courtesy(" ".join(own))
        return folded

    def _shared(self, parts: Sequence[str], rows: int) -> Iterator[str]:
        counts = self._counts
        subjects = {
            part
            for label, part in pairwise(parts)
            if label.endswith(":") and _SUBJECT.search(label) and size(part) <= _VALUE
        }
        for run in self._runs(parts):
            count, length = min(map(counts.__getitem__, run)), sum(map(size, run))
            is_last = run[-1] is parts[-1] and count >= max(_MANY, rows // 100)
            is_passage = length >= (_SENTENCE if count >= _MANY else _LONG)
            is_passage = is_passage or any(part.endswith(":") for part in run)
            for part in run if count >= _FEW else ():
                # One customer may send several tickets about one order.
                if part in subjects or (length < _LONG and _IDENTIFIER.search(part)):
                    continue
                if _is_label(part) or ((is_passage or is_last) and not asks(part)):
                    yield part

    def _runs(self, parts: Sequence[str]) -> Iterator[list[str]]:
        """Yield the clauses that stand together, and are in about as many rows."""
        run = [parts[0]]
        for before, part in pairwise(parts):
            low, high = sorted((self._counts[before], self._counts[part]))
            if 2 * low <= high:
                yield run
                run = []
            run.append(part)
        yield run

    def _rarest(self, parts: Sequence[str]) -> list[str]:
        runs = self._runs(parts)
        run = min(runs, key=lambda run: (not says_something(run, 1), self._counts[run[0]]))
        return [part for part in run if not _is_label(part)]


def _is_label(part: str) -> bool:
    """Tell a label or a tag. One such as "[iOS]" or "[E101]" says what the question is about."""
    if not part.endswith((":", "]", "】")):
        return False
    return not (Question(part).names or any(map(str.isdigit, part)))


def _is_choice(part: str) -> bool:
    return size(part) <= _VALUE and not _IDENTIFIER.search(part)


def _choice_labels(rows: Iterable[Sequence[str]], shared: set[str]) -> set[str]:
    """Return the labels of a form's fields that take one of a few short values."""
    values = defaultdict(list)
    for parts in rows:
        for label, value in pairwise(parts):
            if label in shared and label.endswith(":") and not _SUBJECT.search(label):
                values[label].append(value)
    return {
        label
        for label, own in values.items()
        if 3 * len(set(own)) <= 2 * len(own) and all(map(_is_choice, own))
    }
