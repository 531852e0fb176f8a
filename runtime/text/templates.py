"""Taking off the text that questions share, so that they are judged by the part that differs."""

import re
from collections.abc import Iterable
from itertools import takewhile

from qmkit.text._words import split
from qmkit.text.language import HAN
from qmkit.text.lexicon import is_content, stem

_BOUNDARY = re.compile(
    rf"(?<=[?!。;\n\]】])(?![?!。\]】])|(?<=[.:,])(?=[ \[{HAN}])|(?<=[{HAN}][:,])"
    rf"|(?<=[^\[【])(?=[\[【])|(?<=[{HAN}]) (?=\w)|(?<=\w )(?=[{HAN}]+:)| ?--+ ?"
)
_MAY_DIVIDE = re.compile(r"[^a-z\d' ].", re.DOTALL)
_ASKS = re.compile(r"\?\s*$|^\s*(?:how|what|why|where|when|which)\b|怎么|如何|什么|[吗呢]\W*$")
_HAN = re.compile(f"[{HAN}]")
_TEMPLATE = 10
"""So many shared words make a template."""
_LONG_TEMPLATE = 40
_SHORTEST_SIGNED = 14
_CONTEXT = 8
"""The words that are kept beside a difference in the middle of a sentence."""

_GREETING = re.compile(
    r"(?:(?:(?:hi|hello|hey|dear|good (?:morning|afternoon|evening))"
    r"(?: (?:support team|customer (?:care|service)|sir or madam"
    r"|(?:mrs? |ms )?[a-z]+(?=,|\n)|there))?"
    r"|sorry|excuse me|my name is [a-z]+(?= ?[.,])|(?:one |a )?quick question"
    r"|no rush)[,.!:\n-]\s*(?:but )?"
    r"|(?:客服|亲|老师)?[你您]们?好(?:[,。!:~\s]+|(?=我|请问))|不知道(?=怎么|如何)|(?:不好意思|打扰了|打扰一下|在吗|亲|我是[小老].|我有一?个问题)[,。!:?~\s]+"
    r"|(?:我?想|麻烦|请)(?:请?问|咨询|请教)(?:一下|下)?(?![题卷诊])[,:\s]*)+"
)
_FAREWELL = re.compile(
    r"(?<=[.?!,。\n])\s*(?:(?:many )?thanks|thank you|cheers|(?:kind |best )?regards|best wishes"
    r"|谢谢|多谢|感谢)(?: in advance| a lot| very much|[了啦你您])?"
    r"(?:[,\n]\s*[a-z]+(?: [a-z]+)?)?[.!。~]*\Z"
)


_SIGNATURE = re.compile(
    r"(?<=[.?!,。\n])\s*(?:(?:(?:kind|best|warm|with) )?regards|best wishes|(?:yours )?sincerely"
    r"|yours (?:faithfully|truly)|此致|祝好|顺祝商祺|--(?=\n)|sent from my|发自我的"
    r"|(?:(?:many )?thanks|thank you|cheers|best|谢谢)(?=[,!]?\n)(?!.*(?:order|订单)))"
    r"(?![a-z])(?=[^?]{0,250}\Z)",
    re.DOTALL,
)
_SENDER_FIELD = re.compile(
    r"""(?<![\w-])(?<![a-z]\ )(?:
        (?:(?:full\ |your\ )?name|姓名|联系人|称呼)\ ?:\ ?(?:[a-z]+(?:\ [a-z]+)?|\w{2,4})
      | (?:(?:tele)?phone|tel|mobile|(?:联系)?电话|手机号?|联系方式
            |submitted(?:\ at|\ on)?|sent|提交时间)\ ?:\ ?[+(]?\d[\d\ ()*/:年月日-]{5,30}
      | (?:e-?mail|邮箱)\ ?:\ ?\S{1,80}@[a-z\d.-]+
    )(?=[\s,.;。]|\Z)[,.;。]?""",
    re.VERBOSE,
)
"""Who wrote, and when, is not what was asked."""


def without_courtesy(folded: str) -> str:
    """Return a question without its greeting, its thanks and its sender's details."""
    text = folded
    if len(text) > _SHORTEST_SIGNED:
        text = _SENDER_FIELD.sub("", text) if ":" in text else text
        signature = _SIGNATURE.search(text, max(len(text) - 300, 1))
        text = text[: signature.start()] if signature else text
    greeting, farewell = _GREETING.match(text), _FAREWELL.search(text, max(len(text) - 60, 0))
    if greeting or farewell:
        text = text[greeting.end() if greeting else 0 : farewell.start() if farewell else None]
    return text.strip() if text is not folded and any(map(str.isalnum, text)) else folded


def clauses(folded: str) -> list[str]:
    """Split a text at its punctuation, and around labels and tags."""
    return [part for part in map(str.strip, _BOUNDARY.split(folded)) if part]


def size(text: str) -> float:
    """Count the words of a text. A Chinese character is worth a little over half of one."""
    return (
        text.count(" ") + 1 if text.isascii() else 0.55 * len(_HAN.findall(text)) + text.count(" ")
    )


def asks(text: str) -> bool:
    """Tell whether a clause is a question."""
    return bool(_ASKS.search(text))


def says_something(parts: Iterable[str], least: int) -> bool:
    """Tell whether some clauses have so many words of substance, or ask something."""
    text = " ".join(parts)
    content = [word for word in map(stem, split(text)) if is_content(word)]
    return len(content) >= least or (bool(content) and bool(_ASKS.search(text)))


def differing_parts(first: str, second: str) -> tuple[str, str]:
    """Return two folded questions without any long template that both are written in."""
    if min(len(first), len(second)) < 2 * _TEMPLATE or min(size(first), size(second)) <= _TEMPLATE:
        return first, second
    a, b = (clauses(text) if _MAY_DIVIDE.search(text) else [text] for text in (first, second))
    if (shared := set(a).intersection(b)) and (length := sum(map(size, shared))) >= _TEMPLATE:
        own, other = ([part for part in side if part not in shared] for side in (a, b))
        # Where the shared part is the question, what differs is only its greeting or background.
        is_question = length < _LONG_TEMPLATE and any(map(_ASKS.search, shared))
        is_question = is_question and not any(map(_ASKS.search, own + other))
        if not is_question and says_something(own, 1) and says_something(other, 1):
            first, second = " ".join(own), " ".join(other)
    if min(size(first), size(second)) > _LONG_TEMPLATE and first != second:
        first, second = _without_start(first, second)
        first, second = (text[::-1] for text in _without_start(first[::-1], second[::-1]))
    return first, second


def _without_start(first: str, second: str) -> tuple[str, str]:
    """Drop a long shared start, but for its last few words."""
    shared = sum(takewhile(bool, map(str.__eq__, first, second, strict=False)))
    start = first[:shared]
    if size(start) <= _LONG_TEMPLATE:
        return first, second
    words = list(re.finditer(rf"[{HAN}]{{1,2}}|[^\s{HAN}]+", start[-400:]))
    cut = max(len(start) - 400, 0) + words[-_CONTEXT:][0].start()
    return first[cut:], second[cut:]
