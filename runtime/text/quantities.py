"""Reading the numbers, amounts, dates, times and codes of a folded question by their value."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple


class Quantity(NamedTuple):
    """A number, with what is known of its meaning."""

    number: str
    """In digits. As text, a long identifier stays exact and version 3.10 is not 3.1."""
    dimension: str = ""
    unit: str = ""
    value: float | None = None
    """In the base unit of its dimension, if it has one."""
    span: slice | None = None
    """Where it is written, unless it is a part of a date."""

    def is_exactly(self, other: Quantity) -> bool:
        """Tell whether both are one value, with nothing left open."""
        if self.value is not None:
            return (self.dimension, self.value) == (other.dimension, other.value)
        return self[:3] == other[:3]

    def equals(self, other: Quantity) -> bool:
        """Tell whether both may be one value. A bare number may have any unit."""
        if self.number == other.number:
            a, b = sorted((self.unit, other.unit))
            if a in ("", b) or b in _AMBIGUOUS_UNITS.get(a, ()) or a in _AMBIGUOUS_UNITS.get(b, ()):
                return True
        return self.is_exactly(other)

    @property
    def is_identifier(self) -> bool:
        """Whether it looks like the number of an order or an account."""
        return not self.dimension and len(self.number) > 4 and not self.number.endswith("000")

    def is_comparable(self, other: Quantity) -> bool:
        """Tell whether one could stand in the other's place, as a price cannot in a weekday's."""
        dimensions = {self.dimension, other.dimension}
        for a, b in (self, other), (other, self):
            if a.is_identifier and (b.number == "1" or b.dimension not in ("", "money")):
                return False
        if len(dimensions) == 1 or self.number == other.number:
            return True
        is_open = "" in dimensions or not _AMBIGUOUS_UNITS.keys().isdisjoint(
            (self.unit, other.unit)
        )
        return is_open and dimensions.isdisjoint(("day", "letter"))


def _numbered(names: str, first: int) -> dict[str, int]:
    return {n: at for at, own in enumerate(names.split(), first) for n in own.split("/")}


def _units(table: dict[str, str]) -> dict[str, tuple[str, str, float]]:
    """Return each name's dimension, unit and size. A size of 0 marks one that is not converted."""
    found: dict[str, tuple[str, str, float]] = {}
    for dimension, entries in table.items():
        for size, *names in map(str.split, entries.split(";")):
            found |= dict.fromkeys(names, (dimension, names[0], float(size)))
    return found


_SMALL = _numbered(
    "zero one/first two/second three/third four/fourth five/fifth six/sixth seven/seventh "
    "eight/eighth nine/ninth ten/tenth eleven/eleventh twelve/twelfth thirteen/thirteenth "
    "fourteen/fourteenth fifteen/fifteenth sixteen/sixteenth seventeen/seventeenth "
    "eighteen/eighteenth nineteen/nineteenth",
    0,
)
_TENS = _numbered("twenty/twentieth thirty/thirtieth forty fifty sixty seventy eighty ninety", 2)
_SCALES = {
    **{"dozen": 12, "hundred": 100, "thousand": 1e3, "grand": 1e3, "k": 1e3, "lakh": 1e5},
    **{"million": 1e6, "crore": 1e7, "billion": 1e9, "trillion": 1e12},
    **{"十": 10, "拾": 10, "百": 100, "佰": 100, "千": 1e3, "仟": 1e3, "万": 1e4, "亿": 1e8},
}
_MONTHS = _numbered(
    "january/jan february/feb march/mar april/apr may june/jun july/jul august/aug "
    "september/sept/sep october/oct november/nov december/dec",
    1,
)
_WEEKDAYS = _numbered(
    "monday/mon/一/1 tuesday/tues/tue/二/2 wednesday/wed/三/3 thursday/thurs/thur/thu/四/4 "
    "friday/fri/五/5 saturday/sat/六/6 sunday/日/天/7",
    1,
)
_DAYS = _numbered(
    "大前天 前天 yesterday/昨天/昨日/昨晚 today/tonight/今天/今日/今晚/今早 "
    "tomorrow/明天/明日/明晚/明早 后天 大后天",
    -3,
)
_YEARS = _numbered("前年 去年 今年 明年 后年", -2)
_PHRASES = {"once": "1 times", "twice": "2 times", "noon": "12pm", "midday": "12pm"}
_PHRASES |= {"midnight": "12am", "fortnight": "2 weeks"}
_UNITS = _units(
    {
        "money": "0 $ dollar usd buck 美元 美金 刀; 0 € euro eur 欧元 欧; 0 £ gbp quid 英镑;"
        "0 ¥ yuan rmb cny 元 块 块钱 人民币; 0 yen jpy 日元; 0 hkd 港币 港元; 0 cent; 0 毛 角;"
        "0 ₹ rs inr rupee 卢比; 0 peso; 0 cad; 0 aud 澳元; 0 韩元",
        "mass": "1e-6 mcg 微克; .001 mg milligram 毫克; 1 g gram 克; 500 斤; 1e6 ton tonne 吨;"
        "1000 kg kilo kilogram 公斤 千克; 453.59237 lb; 28.349523125 oz ounce",
        "length": ".001 mm millimeter millimetre 毫米; .01 cm centimeter centimetre 厘米 公分;"
        "1 m meter metre 米; 1000 km kilometer kilometre 公里 千米; .0254 inch inches 英寸 寸;"
        ".3048 ft foot feet 英尺; 1609.344 mile 英里",
        "volume": ".001 ml milliliter millilitre 毫升; 1 l liter litre 升; 0 gallon 加仑",
        "area": "1 m^2 m2 sqm 平方米 平米 平方; 0 m^3 m3 立方米 立方",
        "duration": "1 sec second 秒 秒钟; 60 min minute 分钟; 86400 day 天; 2592000 month 个月;"
        "3600 h hr hour 小时 个小时 钟头 个钟头; 604800 week wk 周 星期 个星期 礼拜 个礼拜;"
        "31104000 year yr 年 岁 周岁",
        "data": "0 kb; 0 Kb; 0 mb 兆; 0 Mb; 0 gb gig 个g; 0 Gb; 0 tb; 0 Tb; 0 kbps; 0 KBps; 0 mbps;"
        "0 MBps; 0 gbps; 0 GBps",
        "physical": "0 mW; 0 w watt 瓦; 0 kw 千瓦; 0 mw; 0 mWh; 0 kwh; 0 mwh; 0 mΩ; 0 kω; 0 mω;"
        "0 mJ; 0 mj; 0 mPa; 0 kpa; 0 mpa; 0 hz; 0 khz; 0 mhz; 0 ghz; 0 mph; 0 kph km/h;"
        "0 °c celsius 摄氏度; 0 °f fahrenheit 华氏度",
        "share": "0 % percent; 0 折",
        "month": "0 月 月份",
    }
)
_AMBIGUOUS_UNITS = {"g": ("gb",), "m": ("mb", "min"), "pound": ("£", "lb")}
"""In ``128g``, ``100m`` and ``5 pounds`` the number is sure, but the unit may be another."""


def _any(names: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(names, key=len, reverse=True)))


_HAN_DIGITS = "零〇一二两俩三仨四五六七八九壹贰叁肆伍陆柒捌玖"
_HAN = f"[{_HAN_DIGITS}十拾百佰千仟万亿]"
_SCALE_WORDS = _any(name for name in _SCALES if name.isascii() and name != "k")
_WORD = rf"(?:{_any([*_SMALL, *_TENS])}|{_SCALE_WORDS})\b"
_DIGITS = r"(?:\d{1,3}(?:,\d{2,3})*,\d{3}(?!\d)|\d+)(?:\.\d+)?"
_CLOCK = rf"(?:\d{{1,2}}|[{_HAN_DIGITS}十]{{1,3}}|\b(?:{_any(list(_SMALL)[1:24:2])}))"
_NOT_NUMBERS = (
    "一[下直起样般定些共切旦会边键]|一点点|一卡通|[万统唯同]一|十分(?!钟)|千万(?=[不别要])|百[度科货]"
    "|零[钱食售件]|五金|二维码|二手|万能|[大登]陆|陆续|收拾|队伍|第三方|有一点|半[夜天]"
)
_PATTERN = re.compile(
    rf"""
    (?=[^\s,.?!])(?<![a-z](?=[a-z]))(?:  # Most places fail here, at once.
    (?P<skip>{_NOT_NUMBERS}|\b(?:no|some|any|which|this|that|the|new)\ one\b)
    # 2024-03-05 and 5/3/2024
  | (?P<iso>(?<![\d.])(?:19|20)\d\d(?P<mark>[-/.])\d\d?(?P=mark)\d\d?(?!\d))
  | (?P<date>(?<![\d.])\d\d?(?P<sign>[-/.])\d\d?(?P=sign)(?:19|20)\d\d(?!\d))
    # 138 0013 8000, 555-0123, 1.2.3 and 10^2
  | (?P<identifier>\d{{3,}}(?:[ -]\d{{3,}}){{2,}}|\d{{3,}}-\d{{4,}}|\d+(?:\.\d+){{2,}}
        |\d+\^[-+]?\d+)
    # 15:00, 3pm, three o'clock and 下午三点半, but not 三点五万
  | (?P<period>[上下中]午|[早晚]上|凌晨|早晨|傍晚|夜里)?
    (?P<hour>{_CLOCK})
    (?=:\d\d|\ ?[ap]\.?m\b|\.\d\d\ ?[ap]m|\ o'?clock|点(?![{_HAN_DIGITS}\d]+[万亿米元折倍公]))
    (?:[:.](?P<minute>\d\d)|\ o'?clock
        |点(?P<minutes>半|\d\d?|[{_HAN_DIGITS}十]{{2,3}})?[分钟]?)?
    (?:\ ?(?P<half>[ap])\.?m\b|\ (?:in\ the|at)\ (?P<part>morning|afternoon|evening|night))?
    # Days and months by name. "May" is one only beside a preposition or a number.
  | (?:星期|礼拜|周)(?P<weekday>[一二三四五六日天1-7])(?![个次\d])
  | \b(?P<weekday_name>{_any(name for name in _WEEKDAYS if len(name) > 1)})s?\b
  | \b(?P<month>{_any(_MONTHS.keys() - {"may"})}|may(?=\ \d)
        |(?:(?<=\b(?:in|of|to)\ )|(?<=for\ )|(?<=\d(?:th|st|nd|rd)\ )|(?<=\d\ ))may)\b
  | \b(?P<phrase>{_any(_PHRASES)})\b
  | (?P<day>{_any(_DAYS)}|{_any(_YEARS)})
  | (?P<fraction>(?:(?P<whole>\d{{1,9}})\ )?(?P<above>\d\d?)/(?P<below>\d\d?)(?![\d/]))
    # E101, RX-200 and 1Z999; then C++, B- and the D of "vitamin D"
  | (?P<code>(?<![a-z])(?!rs\d)(?:[a-z]+|[a-z]{{1,4}}-)\d[a-z\d]*(?:[-.][a-z]*\d[a-z\d]*)*
        |\d+[a-z]+\d[a-z\d]{{2,}})
  | (?P<letter>(?<![a-z\d'])(?:[a-z](?:\+\+?|\#|-(?![a-z\d]))|a(?![a-z\d\ './-])
        |(?<=vitamin\ )a\b|(?<![./-])[b-hj-tv-z](?![a-z\d'/-]|\.[a-z])))
    # Any other number, in digits, numerals or words, with its sign and unit.
  | (?P<before>[$€£¥₹]|\b(?:usd|eur|gbp|rmb|rs)\.?\ ?|百分之)?
    (?P<minus>(?<![\w)%])-(?=\d)|零下|\bminus\ )?
    (?P<number>
        (?:{_DIGITS}|{_HAN})
        (?:(?<!\d){_HAN}|[百千万亿]|(?<=[万亿千百]){_DIGITS}|(?<!\d)点[{_HAN_DIGITS}]+){{0,20}}
        (?:\ ?(?:{_SCALE_WORDS}|k)(?![a-zω]))?
      | \b{_WORD}(?:(?:[ -]|(?<=hundred)\ and\ |(?<=thousand)\ and\ |\ point\ ){_WORD}){{0,20}}
      | \bhalf(?:\ an?)?\b | 半 | 首(?=[套次期年月])
      | \ban?(?=\ (?:hour|day|week|month|year)\b)
    )
    (?P<and_half>\ and\ a\ half|个半)?
    (?:(?:st|nd|rd|th)\b
      | [ -]?(?P<unit>{_any([*_UNITS, *_AMBIGUOUS_UNITS])})s?(?![a-zA-Z])
        (?:(?<=年)(?P<more>半)  # 一年半, and then 九块九 and 一米八
          |(?<=[块米])(?P<tenths>[1-9一二三四五六七八九]{{1,2}})
           (?![\d个十百年月天次张件斤份位人小周晚])毛?)?
      | (?P<suffix>[a-z]{{1,2}})(?![a-z])|(?P<of_month>[日号]))?
    )
    """,
    re.VERBOSE | re.ASCII,
)
_PART = re.compile(r"[\d.]+|[a-z]+|[^ ,-]", re.ASCII)
_CODE = re.compile(r"([a-z]+)([\d.]+)")
_MOST = 64
"""Quantities. A text with more is a table, in which the rest are passed over."""
_LONGEST_NUMBER = 15
"""A float holds so many digits exactly."""

CUES = frozenset(
    [
        *_SMALL, *_TENS, *_SCALES, *_MONTHS, *_WEEKDAYS, *_DAYS, *_PHRASES,
        *(f"{name}s" for name in _WEEKDAYS), *"bcdefghjklmnopqrstvwxyz", *_HAN_DIGITS, *"半首年",
        *("half", "hour", "day", "week", "month", "year", "今", "明", "昨"),
    ]
)  # fmt: skip
"""A question that has no digit and none of these words or characters has no quantity."""


def read_quantities(folded: str) -> list[Quantity]:
    """Return a question's quantities, in order."""
    found: list[Quantity] = []
    for match in islice(_PATTERN.finditer(folded), _MOST):
        own = list(_read(match))
        found += [own[0]._replace(span=slice(*match.span()))] if len(own) == 1 else own
    return found


def differ(first: Sequence[Quantity], second: Sequence[Quantity]) -> bool:
    """Tell whether each question has a value that the other lacks, and of a like kind."""
    own, other = _unmatched(first, second), _unmatched(second, first)
    return any(a.is_comparable(b) for a in own for b in other)


def _unmatched(own: Sequence[Quantity], others: Sequence[Quantity]) -> list[Quantity]:
    """Where both have as many, a value serves once: 2 adults and 2 children are not 2 and 3."""
    left, found = list(others), []
    for each in own:
        if (equal := next(filter(each.equals, left), None)) is None:
            found.append(each)
        elif len(own) == len(others) and not each.is_identifier:
            left.remove(equal)
    return found


def _read(match: re.Match[str]) -> Iterator[Quantity]:
    text, kind = match[0], match.lastgroup
    if match["number"]:
        yield _amount(match)
    elif match["hour"]:
        yield _time(match)
    elif kind == "phrase":
        yield from read_quantities(_PHRASES[text])
    elif kind == "iso":
        year, month, day = map(_digits, map(int, text.split(match["mark"])))
        yield from (Quantity(year), Quantity(month, "month", "月"), Quantity(day, "", "日"))
    elif kind == "date":  # Whether the day or the month comes first is not known.
        yield from (Quantity(_digits(int(part))) for part in text.split(match["sign"]))
    elif kind == "identifier":
        yield Quantity(text if "^" in text else text.replace(" ", "").replace("-", ""))
    elif kind in ("weekday", "weekday_name"):
        yield Quantity(f"weekday{_WEEKDAYS[match[kind]]}", "day")
    elif kind == "month":
        yield Quantity(str(_MONTHS[text]), "month", "月")
    elif kind == "day":
        days = f"day{_DAYS[text] + 3}" if text in _DAYS else f"year{_YEARS[text] + 2}"
        yield Quantity(days, "day")
    elif kind == "fraction":
        above, below = int(match["above"]), int(match["below"])
        if above < below and below in (2, 3, 4, 8):
            yield Quantity(_digits(float(match["whole"] or 0) + above / below))
        else:  # It is more likely a date.
            yield from (
                Quantity(n.lstrip("0")) for n in match.group("whole", "above", "below") if n
            )
    elif kind == "code":
        parts = _CODE.fullmatch(code := text.replace("-", ""))
        yield Quantity(parts[2], "", parts[1]) if parts else Quantity(code)
    elif kind == "letter":
        yield Quantity(text, "letter")


def _time(match: re.Match[str]) -> Quantity:
    hour, minutes = int(_value(match["hour"])), match["minute"] or match["minutes"] or "0"
    minute = 30 if minutes == "半" else int(_value(minutes))
    told = match["half"] or match["part"] or match["period"]
    if told:
        half = "am" if told in ("a", "morning", "上午", "早上", "凌晨", "早晨") else "pm"
    else:
        half = "pm" if hour > 12 else "am" if match["hour"].startswith("0") else ""
    return Quantity(f"{hour % 12 or 12}" + f":{minute:02}" * bool(minute), "time", half)


def _amount(match: re.Match[str]) -> Quantity:
    spelled, name = match["number"], match["unit"] or (match["before"] or "").strip(". ")
    name = "%" if name == "百分之" else name
    if len(spelled) > _LONGEST_NUMBER and spelled.isascii() and spelled[0].isdigit():
        return Quantity(spelled.replace(",", ""))
    value = _value(spelled) + 0.5 * bool(match["and_half"] or match["more"])
    if tenths := match["tenths"]:
        value += _value(tenths) / 10 ** len(tenths)
    if name == "折" and value > 10:  # 八五折 is 8.5折.
        value /= 10
    value = -value if match["minus"] else value
    number = _digits(value)
    if name:
        dimension, unit, size = _UNITS.get(name, ("", name, 0))
        return Quantity(number, dimension, unit, round(value * size, 6) if size else None)
    is_version = "." in spelled and spelled.replace(".", "").isdecimal() and value % 1
    if is_version or (len(spelled) > 2 and spelled.startswith("0") and spelled.isdecimal()):
        number = "-" * (value < 0) + spelled
    is_day = match["of_month"] and match.string.endswith("月", 0, match.start())
    return Quantity(number, "", "日" if is_day else match["suffix"] or "")


def _value(spelled: str) -> float:
    """Return the value of a number in digits, English words or Chinese numerals."""
    if spelled.startswith(("half", "半")):
        return 0.5
    if spelled in ("a", "an", "首"):
        return 1
    whole, _, decimals = spelled.replace(",", "").replace(" point ", "点").partition("点")
    scaled: list[float] = []
    rest, scale = 0.0, 0.0
    parts = [part for part in _PART.findall(whole) if part != "and"]
    for part in parts:
        if part in _SCALES:
            scale = _SCALES[part]
            while scaled and scaled[-1] < scale:  # In 三千万, the thousands are scaled again.
                rest += scaled.pop()
            scaled.append((rest or 1) * scale)
            rest = 0
        elif part.isascii():
            rest += (
                _TENS[part] * 10
                if part in _TENS
                else _SMALL[part]
                if part in _SMALL
                else float(part)
            )
        else:  # A year such as 二〇二二 is read digit by digit.
            rest = rest * 10 + unicodedata.numeric(part, {"两": 2, "俩": 2}.get(part, 0))
    if len(parts) > 2 and parts[-2] in "百千万亿" and len(parts[-1]) == 1 and rest:
        rest *= scale / 10  # 一万五 is 15,000.
    digits = [part for part in _PART.findall(decimals) if part not in _SCALES]
    fraction = sum(_value(digit) / 10**place for place, digit in enumerate(digits[:9], 1))
    return (sum(scaled) + rest + fraction) * _SCALES.get(decimals[-1:], 1)


def _digits(value: float) -> str:
    return f"{value:.6f}".rstrip("0").rstrip(".")
