"""What a column's name says about its content."""

import re
import unicodedata

_SIDE = r"(?:[12ab一二]|one|two|left|right)"
_QUESTION = re.compile(
    r"(?:first|second|left|right|user|standard|std|similar|candidate|original|new|faq"
    r"|标准|相似|用户|客户|知识库|候选|原始?|扩展)?"
    r"(?:questions?|query|q|sentence|sent|s|seq|text|string|问题|提问|问句|问法?|句子|语句|文本)"
    rf"{_SIDE}?(?:text)?"
    r"|candidate|anchor|premise|hypothesis|left|right|first|second"
)
_LABEL = re.compile(
    r"(?:gold|true)?labels?|gold|y|(?:is)?(?:dup|duplicate|similar|same|paraphrase)|ismatch"
    r"|标签|标注|是否(?:相似|相同|重复|匹配|同义)"
)
_OURS = re.compile(r"(?:input)?(?:score|match|raw)\d*")
_OTHER = re.compile(
    r"(?:q|pair|row|uu|gu|user|question|sentence|text|q[12])?id[12ab]?|idx|index|unnamed0|key"
    r"|category|topic|domain|type|class|split|lang|language|date|time|url|notes?|comments?"
    r"|序号|编号|类别|分类|类型|领域|日期|时间|备注"
)


def fold(name: str) -> str:
    """Return a name without the case, width, spaces and marks that people vary."""
    return re.sub(r"[\s_\-#.:*]", "", unicodedata.normalize("NFKC", name).casefold())


def find(name: str, titles: list[str]) -> list[int]:
    """Return the positions of the titles that are this name, or else another spelling of it."""
    return [at for at, title in enumerate(titles) if title == name] or [
        at for at, title in enumerate(titles) if title and fold(title) == fold(name)
    ]


def names_question(name: str) -> bool:
    """Tell whether this is a name like ``text_a``, ``Question 2`` or ``标准问``."""
    return bool(_QUESTION.fullmatch(fold(name)))


def names_one_side(name: str) -> bool:
    """Tell whether this is a name like ``question1``, which implies a partner."""
    return names_question(name) and bool(re.search(rf".{_SIDE}$", fold(name)))


def names_label(name: str) -> bool:
    """Tell whether this is a name like ``label`` or ``is_duplicate``."""
    return bool(_LABEL.fullmatch(fold(name)))


def names_other(name: str) -> bool:
    """Tell whether this names an id, a category, our own output or the like."""
    return bool(_OTHER.fullmatch(fold(name)) or _OURS.fullmatch(fold(name)))


def names_twins(first: str, second: str) -> bool:
    """Tell whether two names are like ``title1`` and ``title2``, or ``a`` and ``b``."""
    first, second = fold(first), fold(second)
    return (
        bool(re.fullmatch(r"(?:[a-z]{0,16}|问题|问句|句子|文本)[1a]", first))
        and second == first[:-1] + {"1": "2", "a": "b"}[first[-1]]
    )
