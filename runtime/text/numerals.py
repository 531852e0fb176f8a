"""The value of a number in digits, English words or Chinese numerals."""

import re
import unicodedata
from collections.abc import Iterable


def numbered(names: str, first: int = 0) -> dict[str, int]:
    """Number some words in turn. Slashes part those that share a number."""
    return {n: at for at, own in enumerate(names.split(), first) for n in own.split("/")}


def any_of(names: Iterable[str]) -> str:
    """Return a pattern for the longest of some words that fits."""
    return "|".join(map(re.escape, sorted(names, key=lambda name: (-len(name), name))))


_SMALL = numbered(
    "zero one/first two/second/ii three/third/iii four/fourth/iv five/fifth six/sixth "
    "seven/seventh/vii eight/eighth/viii nine/ninth/ix ten/tenth eleven/eleventh "
    "twelve/twelfth/xii thirteen/thirteenth fourteen/fourteenth fifteen/fifteenth "
    "sixteen/sixteenth seventeen/seventeenth eighteen/eighteenth nineteen/nineteenth"
)
_TENS = numbered("twenty/twentieth thirty/thirtieth forty fifty sixty seventy eighty ninety", 2)
_WORDS = _SMALL | {name: 10 * tens for name, tens in _TENS.items()}
_SCALE_WORDS = {"dozen": 12, "hundred": 100, "thousand": 1e3, "grand": 1e3, "lakh": 1e5}
_SCALE_WORDS |= {"million": 1e6, "crore": 1e7, "billion": 1e9, "trillion": 1e12}
_HAN_SCALES = {"十": 10, "拾": 10, "百": 100, "佰": 100, "千": 1e3, "仟": 1e3, "万": 1e4, "亿": 1e8}
_SCALES = _SCALE_WORDS | _HAN_SCALES | {"k": 1e3}
HAN_DIGITS = "零〇一幺二两俩三仨四五六七八九壹贰叁肆伍陆柒捌玖"
WORDS = frozenset([*_WORDS, *_SCALES, *HAN_DIGITS, "half", "半", "首"])
"""A number that has no digit has one of these words or characters."""

_HAN = f"[{HAN_DIGITS}{''.join(_HAN_SCALES)}]"
_WORD = rf"(?:{any_of([*_WORDS, *_SCALE_WORDS])})\b"
_DIGITS = r"(?:(?:\d{1,3}(?:,\d{2,3})*,\d{3}(?!\d)|\d+)(?:\.\d+)?)"
_DECIMAL_COMMA = r"(?:\d{1,3}(?:\.\d{3})+|(?<![\d,])\d+),\d\d(?![\d,])"
HOUR = rf"(?:\d\d?|[{HAN_DIGITS}十]{{1,3}}|\b(?:{any_of(n for n in _SMALL if _SMALL[n] < 13)}))"
NUMBER = rf"""
    {_DECIMAL_COMMA} | (?<![\w.])\.\d+
  | (?:{_DIGITS}|{_HAN})
    (?:(?<!\d){_HAN}|[百千万亿]|(?<=[万亿千百]){_DIGITS}|(?<!\d)点[{HAN_DIGITS}]+){{0,20}}
    (?:\ ?(?:{any_of(_SCALE_WORDS)}|k)(?![a-zω]))?
  | \b{_WORD}(?:(?:[ -]|(?<=hundred)\ and\ |(?<=thousand)\ and\ |\ point\ ){_WORD}){{0,20}}
  | \bhalf(?:\ an?)?\b(?:\ (?:{any_of(_SCALE_WORDS)})\b)? | 半 | 首(?=[套次期年月])
  | \ban?(?=\ (?:hour|day|week|month|year)\b)
"""
"""A verbose pattern."""
_PART = re.compile(r"[\d.]+|[a-z]+|[^ ,-]", re.ASCII)


def value_of(spelled: str) -> float:
    """Return the value of what ``NUMBER`` or ``HOUR`` matches."""
    if spelled.startswith(("half", "半")):
        return 0.5 * _SCALES.get(spelled.rpartition(" ")[2], 1)
    if spelled in ("a", "an", "首"):
        return 1
    if spelled[-3:-2] == "," and spelled[-2:].isdecimal():
        spelled = spelled.replace(".", "").replace(",", ".")
    whole, _, decimals = spelled.replace(",", "").replace(" point ", "点").partition("点")
    digits = [part for part in _PART.findall(decimals) if part in _SMALL or part in HAN_DIGITS]
    fraction = sum(_whole(digit) / 10**place for place, digit in enumerate(digits[:9], 1))
    scale = _SCALES.get("".join(_PART.findall(decimals)[-1:]), 1)  # As in 三点五万.
    return (_whole(whole) + fraction) * scale


def _whole(spelled: str) -> float:
    scaled: list[float] = []
    rest, scale = 0.0, 0.0
    parts = [part for part in _PART.findall(spelled) if part != "and"]
    for part in parts:
        if part in _SCALES:
            scale = _SCALES[part]
            while scaled and scaled[-1] < scale:  # In 三千万, the thousands are scaled again.
                rest += scaled.pop()
            scaled.append((rest or 1) * scale)
            rest = 0
        elif part.isascii():
            rest += _WORDS[part] if part in _WORDS else float(part)
        else:  # A year such as 二〇二二 is read digit by digit.
            rest = rest * 10 + unicodedata.numeric(part, 1 if part == "幺" else 2)
    if len(parts) > 2 and parts[-2] in "百千万亿" and len(parts[-1]) == 1 and rest:
        rest *= scale / 10  # 一万五 is 15,000.
    return sum(scaled) + rest


def in_digits(value: float) -> str:
    """Write a value with no needless zeros."""
    return f"{value:.6f}".rstrip("0").rstrip(".")
