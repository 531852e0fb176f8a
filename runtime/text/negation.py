"""What a question denies, and whether another question affirms the same thing."""

import re
from typing import NamedTuple

from qmkit.text._words import split
from qmkit.text.lexicon import is_content, stem, stems

NEGATORS = stems("not n't no never without non neither nor nothing nobody unable except") | set(
    "不没无未非别勿"
)

_IDIOMS = re.compile(
    r"(..?)[不没]\1|有木有|[不没]有?(?=[呢啊呀]?(?:[,?。!\n]|$))|不好意思|对不起|不过|不仅|不但|不管|不论|无论"
    r"|不然|要不|不错|不少|不久|不断|不停|不同|差不多|不得不|不小心|不知道|不清楚|不懂|不太[懂清明]|不明白|不是说"
    r"|不锈钢|非常|非要|非得|除非|[南东西北]非|非洲|无线(?=[网路耳鼠键充])|无聊|无锡|无限|无理由|无缘无故|无故|无语"
    r"|未来|[区分特性级类识告辨鉴差派个]别|别[人的墅名克扭]|没想到|没事|没关系|难道不"
    r"|\bor not\b|\bnot (?:only|sure|certain)\b"
    r"|\bno (?:rush|hurry|worries|problem|idea|clue|matter)\b"
    r"|\b(?:don'?t|do not) (?:know|understand|mind)\b|\bno(?=[.,]| ?\d)"
)
"""These hold a negator but deny nothing."""
FREE = re.compile(r"(?:\b([a-z]{3,20})-free\b|\bw/o\b)")
"""These stand for "without"."""
_IMPLICIT = re.compile(
    r"\b(?:fail|miss|wait|forg[eo]t|lost|declin|reject|refus|den[iy]|stuck|stop|broke|trouble|issue"
    r"|problem|error|wrong|avoid|lack|block|crash|struggl|quit|cancel|prevent"
    r"|free\b|off\b|out of\b|yet\b)"
    r"|失败|忘|丢|错|拒|故障|问题|异常|坏|卡住|停|缺|免|禁|忌|取消|难|还在等|[用花]完"
)
"""These deny something without a negator."""
_CLAUSE = re.compile(
    r"[,;?!。\n]|\.(?!\d)|\b(?:but|and|because|although|though|so)\b|但是?|可是|却|(?=不能|不可以)(?:(?<=能..)|(?<=能...))"
)
_ASKS = re.compile(
    r"\bhow (?:do|can|to|should|could|long)\b|\bwhen (?:will|is|does|do|can|are)\b|\bwhere\b"
    r"|(?:怎[么样]|咋)(?![还不没又会老总就回])(?!办(?!理))|如何|什么时候|啥时候|多久|何时|在哪|哪里|哪儿"
)
_INABILITY = re.compile("不[了到上开起出进动能]|[无没]法")
_YES_OR_NO = re.compile(
    r"^(?:is|are|was|were|do|does|did|has|have|can|could|will|would|should) (?!not\b)"
    r"|[吗嘛]|(?<![什怎那这多要])么(?!\w)|(.)[不没]\1|是否|能否|可否"
)
_NEGATIVE_QUESTION = re.compile(
    r"^(?:is|are|was|were|do|does|did|has|have|ca|could|wo|would|should)n'?t (?=.*\?"
    r"|(?:i|you|we|it|there|they)\b)"
    r"|^(?P<head>(?:is|are|do|does|can|will) (?:i|you|we|it|there) )not\b"
    r"|[不没](?=(?:(?![可能行会要哪什啥怎,])\w|(?<=不)[可能会要]){1,16}[吗么嘛])"
)
""""Isn't it free?" asks the same as "Is it free?"."""
_LIGHT = stems("want need like have get can") | set("要想能有会可用需")
"""These are what is denied only where nothing else follows."""
_PASSED_OVER = stems("longer even really ever actually currently more anymore") | set(
    "法再太以用需"
)
_RESULTS = set("到了上开起出进动下掉住着成来去通")
"""In 收不到, what is denied stands before the negator."""


class Polarity(NamedTuple):
    """The stems that a question denies and affirms."""

    denied: set[str]
    clauses: list[tuple[set[str], set[str]]]
    """The stems of each clause that has no negator, and its words that may stand in for one."""
    implicit: set[str]
    """Such words in all of the question."""
    followers: set[str]
    """The words that stand right after its negators."""
    asks: bool
    """Whether it asks how, when or where."""
    is_yes_or_no: bool


def read_polarity(folded: str) -> Polarity:
    """Take the word after each negator as denied, and the words of other clauses as affirmed."""
    denied, followers, clauses = set[str](), set[str](), []
    text = _NEGATIVE_QUESTION.sub(r"\g<head>", _IDIOMS.sub(r"\1", FREE.sub(r"without \1", folded)))
    for clause in _CLAUSE.split(text):
        words = list(map(stem, split(clause)))
        places = [at for at, word in enumerate(words) if word in NEGATORS]
        for at in places:
            after = [word for word in words[at + 1 : at + 6] if word not in _PASSED_OVER]
            if words[at] == "不" and at and words[at + 1 : at + 2] and words[at + 1] in _RESULTS:
                after.insert(0, words[at - 1])
            followers.update(word for word in after[:1] if word not in _LIGHT)
            heads = [*filter(is_content, after), *filter(_LIGHT.__contains__, after)]
            denied.update(heads[:1] or [*filter(is_content, words[:at])][-1:])
        if not places:
            clauses.append((set(words), set(_IMPLICIT.findall(clause))))
    asks = _ASKS.search(folded) or ("怎么办" in folded and not _INABILITY.search(folded))
    only_denied = denied.difference(*(words for words, implicit in clauses if not implicit))
    parts = only_denied, clauses, set(_IMPLICIT.findall(text)), followers | denied
    return Polarity(*parts, bool(asks), bool(_YES_OR_NO.search(folded)))


def contradicts(denying: Polarity, affirming: Polarity) -> bool:
    """Tell whether the second question affirms what the first denies.

    "I can't log in" and "How do I log in?" want one answer, as do "It hasn't shipped" and "Has it
    shipped?": asking for a thing does not affirm it.
    """
    affirmed = (words for words, implicit in affirming.clauses if implicit <= denying.implicit)
    if all(map(denying.denied.isdisjoint, affirmed)) or affirming.followers & denying.followers:
        return False
    is_open = affirming.is_yes_or_no and not denying.is_yes_or_no
    return not is_open and (not affirming.asks or denying.asks)
