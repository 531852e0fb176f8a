"""The texts that a search learns from: a FAQ's wordings, its answers, and labelled queries."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from qmkit.files.faq import Faq
from qmkit.files.rows import as_label, as_text
from qmkit.search.keywords import Positions
from qmkit.text.boilerplate import Boilerplate
from qmkit.text.language import HAN
from qmkit.text.lexicon import is_content, stems
from qmkit.text.question import Question
from qmkit.text.spelling import fold

_MOST_ANSWERS = 2000
"""Answers are longer than questions, so encoding more of them would slow a build severalfold."""
_ANSWER_CHARACTERS = 300
_MARKUP = re.compile(r"<[^<>]*>|\w{2,9}://[!-~]+|_")
_VERDICTS = stems("yes yeah ok okay sure sorry true false 支 持 行 需 对")
"""An answer of these alone says nothing of its question, and users type them in reply."""
_DIGITS = re.compile(r"\d{5}")
_IDENTIFIER = re.compile(r"(?<![a-z\d#-])(?=[a-z\d#-]*\d{5})[a-z\d#-]+")
_WORD = re.compile(rf"[{HAN}]{{2}}|[^\W\d_]{{3}}")


class LabelledQueries(Struct, frozen=True):
    """Real queries, each with a cell of the entry that answers it, or "" if none does."""

    queries: list[tuple[str, str]] = []
    column: str | None = None
    """The FAQ's column that holds those cells."""

    def within(self, faq: Faq) -> LabelledQueries:
        """Return those that are uncovered, or whose entry is in this FAQ."""
        if self.column not in faq.names:
            return LabelledQueries([query for query in self.queries if not query[1]])
        at = faq.names.index(self.column)
        cells = {"", *(as_label(row[at]) for row in faq.rows)}
        return LabelledQueries([query for query in self.queries if query[1] in cells], self.column)


class Corpus(NamedTuple):
    """The FAQ's wordings, and then texts that only teach the ranking. No hit shows one of those."""

    texts: list[str]
    """Folded, and without boilerplate."""
    answers: Positions
    """For each text, the first row with its answer."""
    wordings: list[str]
    """Folded, and with their boilerplate."""
    first_query: int
    """Where the labelled queries start."""
    boilerplate: Boilerplate
    identifiers: frozenset[str]
    """The long numbers and codes of the wordings."""

    @classmethod
    def of(cls, faq: Faq, labelled: LabelledQueries) -> Corpus:
        """Gather the texts. A query whose label does not name exactly one answer is left out."""
        wordings = list(map(fold, faq.wordings))
        boilerplate = Boilerplate(wordings)
        own = [
            (boilerplate.remove(text), faq.answers[row])
            for text, row in zip(wordings, faq.owners, strict=True)
        ]
        known, answers = dict.fromkeys(own), dict.fromkeys(answer for _, answer in own)
        own += [each for each in _answer_texts(faq, answers) if each not in known]
        asked = dict.fromkeys(
            (boilerplate.remove(fold(text)), answer) for text, answer in _resolved(faq, labelled)
        )
        new = [each for each in asked if each[0] and each[1] in answers and each not in known]
        texts, owners = zip(*own, *new, strict=True)
        named = frozenset(_IDENTIFIER.findall("\n".join(wordings)))
        return cls(list(texts), np.array(owners, np.int64), wordings, len(own), boilerplate, named)

    def prepare(self, folded: list[str]) -> tuple[list[str], list[str]]:
        """Return some queries without boilerplate, and then also as they are to be encoded.

        A user's own order or card number would pull a query's embedding away from every wording.
        It stays in the first form, in which it can still conflict with an entry's.
        """
        texts = list(map(self.boilerplate.remove, folded))
        return texts, [self._without_identifiers(text) for text in texts]

    def _without_identifiers(self, text: str) -> str:
        if not _DIGITS.search(text):
            return text
        kept = _IDENTIFIER.sub(lambda found: found[0] * (found[0] in self.identifiers), text)
        return fold(kept) if _WORD.search(kept) else text


def _answer_texts(faq: Faq, rows: dict[int, None]) -> Iterator[tuple[str, int]]:
    """Yield the start of each answer, or else its name. Users ask in the answer's words too."""
    column = faq.id_column if faq.answer_column is None else faq.answer_column
    if column is not None and len(rows) <= _MOST_ANSWERS:
        for row in rows:
            start = as_text(faq.rows[row][column])[: 10 * _ANSWER_CHARACTERS]
            text = fold(_MARKUP.sub(" ", start))[:_ANSWER_CHARACTERS]
            if _WORD.search(text) and any(map(is_content, Question(text).bag - _VERDICTS)):
                yield text, row


def _resolved(faq: Faq, labelled: LabelledQueries) -> Iterator[tuple[str, int]]:
    """Yield each query with its answer.

    Uncovered queries teach nothing: they would count against an entry that is added for them.
    """
    if labelled.column in faq.names:
        column, answers = faq.names.index(labelled.column), defaultdict(set)
        for row, answer in zip(faq.rows, faq.answers, strict=True):
            answers[as_label(row[column])].add(answer)
        for text, label in labelled.queries:
            if label and len(answers[label]) == 1:
                yield text, min(answers[label])
