"""What each column of a training file is for, by its name or else by its content."""

import re
from collections.abc import Iterable, Sequence
from enum import Enum, auto

from qmkit.files import names
from qmkit.files.columns import are_categories, are_labels, are_texts
from qmkit.files.rows import SAMPLE_ROWS


class Role(Enum):
    """What a column holds. Of the wordings in a row, those of an earlier role come first."""

    STANDARD = auto()
    QUESTION = auto()
    TEXT = auto()
    """Text under a name that we do not know."""
    VARIANT = auto()
    POSITIVE = auto()
    NEGATIVE = auto()
    ANSWER = auto()
    KEY = auto()
    LABEL = auto()
    CLASS = auto()
    """Numbers or short names that repeat, under a name that we do not know."""
    OTHER = auto()


_ASKED = r"(?:questions?|query|queries|q|wordings?|texts?|sentences?|问题|问法?|问句|说法|句子?)"
_NAMES = {
    Role.STANDARD: rf"(?:standard|std|canonical|main|标准){_ASKED}?|主{_ASKED}",
    Role.VARIANT: rf"(?:similar|extended|other|相似|相近|同义|扩展|拓展|其他){_ASKED}(?:列表)?"
    rf"|{_ASKED}?(?:variants?|variations?|paraphrases?)|(?:variant|alt|alternat(?:e|ives?))"
    rf"{_ASKED}?|similars?|synonyms?|examples|utterances|patterns|变体",
    Role.POSITIVE: rf"pos(?:itives?)?{_ASKED}?|正例|正样本",
    Role.NEGATIVE: rf"(?:hard)?neg(?:atives?)?{_ASKED}?|负例|负样本|不相似{_ASKED}",
    Role.QUESTION: rf"{_ASKED}|utterance|example|phrase|语料",
    Role.ANSWER: r"(?:standard|faq)?(?:ans|answers?|responses?|reply|solution)(?:text)?"
    r"|(?:标准|问题)?(?:答案?|回答|回复|答复|解答)(?:内容)?",
    Role.KEY: r"(?:intent|group|cluster|意图|分?组|簇)(?:id|name|label|名称?|编?号)?"
    r"|faqid|label(?:name|text)|标准问题?(?:id|编号)",
    Role.LABEL: r"score|match|similarity|相似度|分数",
    Role.OTHER: r"tags?|keywords?|关键[词字]",
}
# A name may be numbered, and followed by advice in brackets: 相似问2（选填）.
_PATTERNS = {
    role: re.compile(rf"(?:{name})[\d一二三四五六七八九十]*(?:\(.*\))?")
    for role, name in _NAMES.items()
}
_UNNAMED = re.compile(r"(?:unnamed|column)?\d*")
_IDENTIFIER = re.compile(r"[A-Za-z\d]+(?:[_./][A-Za-z\d]+)+")


def role_by_name(name: str) -> Role | None:
    """Return what a column's name says that it holds, if the name is a familiar one."""
    folded = names.fold(name)
    for role, pattern in _PATTERNS.items():
        if pattern.fullmatch(folded):
            return role
    if names.names_question(name):
        return Role.QUESTION
    if names.names_label(name):
        return Role.LABEL
    return Role.OTHER if names.names_other(name) else None


def is_familiar(name: str) -> bool:
    """Tell whether a cell is a name that marks its row as a header."""
    return role_by_name(name) not in (None, Role.OTHER)


class Survey:
    """The columns of a table whose rows may differ in length.

    Attributes:
        titles: The name of each column; empty if it has none of its own.
        values: The cells of each column that are not blank.
        roles: What each column holds.
    """

    def __init__(self, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        self.values: list[list[str]] = [[] for _ in header]
        for row in rows:
            self.values += [[] for _ in row[len(self.values) :]]
            for values, cell in zip(self.values, row, strict=False):
                if cell := cell.strip():
                    values.append(cell)
        self.titles = ["" if _UNNAMED.fullmatch(names.fold(name)) else name for name in header]
        self.titles += [""] * (len(self.values) - len(header))
        samples = [values[:SAMPLE_ROWS] for values in self.values]
        has_sentences = not all(are_categories(sample) for sample in samples if sample)
        self.roles: list[Role] = []
        folded = set(map(names.fold, self.titles))
        among_variants = False
        for title, sample in zip(self.titles, samples, strict=True):
            role = _role(title, sample, has_sentences)
            if names.fold(title) == "a" and "q" in folded:
                role = Role.ANSWER
            elif title:
                among_variants = role is Role.VARIANT
            elif among_variants and are_texts(sample):
                role = Role.VARIANT  # Only the first column of variants needs a name.
            self.roles.append(role)

    def having(self, *roles: Role) -> list[int]:
        """Return the positions of the columns with these roles, role by role."""
        return [at for role in roles for at, found in enumerate(self.roles) if found is role]

    def name(self, at: int) -> str:
        """Return a column as ``--columns`` takes it."""
        return self.titles[at] or str(at + 1)

    def listed(self, positions: Sequence[int]) -> str:
        """Name columns in a message."""
        shown = [repr(self.titles[at]) if self.titles[at] else str(at + 1) for at in positions]
        return ", ".join(shown[:8] + ["…"] * (len(shown) > 8))


def _role(title: str, values: list[str], has_sentences: bool) -> Role:
    named = role_by_name(title)
    # "paraphrase" and "positive" name labels as well as wordings.
    doubtful = named in (Role.VARIANT, Role.POSITIVE, Role.NEGATIVE) and values
    if named and not (doubtful and not are_texts(values)):
        return named
    if are_labels(values):
        return Role.LABEL
    repeats = len(set(values)) < len(values)
    if not are_texts(values) or all(map(_IDENTIFIER.fullmatch, values)):
        return Role.CLASS if repeats else Role.OTHER
    return Role.CLASS if repeats and has_sentences and are_categories(values) else Role.TEXT
