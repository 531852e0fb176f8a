"""Reading the numbers, amounts, dates, times and codes of a folded question by their value."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from qmkit.text import numerals
from qmkit.text.numerals import HAN_DIGITS, any_of, in_digits, numbered, value_of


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
    counted: str = ""
    """The word after a bare number."""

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
            if a.number == "1" and a.counted and b.dimension:  # "One side" counts no days.
                return False
        if len(dimensions) == 1 or self.number == other.number:
            return True
        is_open = "" in dimensions or not _AMBIGUOUS_UNITS.keys().isdisjoint(
            (self.unit, other.unit)
        )
        return is_open and dimensions.isdisjoint(("day", "letter", "address"))


def _units(table: dict[str, str]) -> dict[str, tuple[str, str, float]]:
    """Return each name's dimension, unit and size. A size of 0 marks one that is not converted."""
    found: dict[str, tuple[str, str, float]] = {}
    for dimension, entries in table.items():
        for size, *names in map(str.split, entries.split(";")):
            found |= dict.fromkeys(names, (dimension, names[0], float(size)))
    return found


_MONTHS = numbered(
    "january/jan february/feb march/mar april/apr may june/jun july/jul august/aug "
    "september/sept/sep october/oct november/nov december/dec",
    1,
)
_WEEKDAYS = numbered(
    "monday/mon/一/1 tuesday/tues/tue/二/2 wednesday/wed/三/3 thursday/thurs/thur/thu/四/4 "
    "friday/fri/五/5 saturday/sat/六/6 sunday/日/天/7",
    1,
)
_DAYS = numbered(
    "大前天 前天 yesterday/昨天/昨日/昨晚 today/tonight/今天/今日/今晚/今早 "
    "tomorrow/明天/明日/明晚/明早 后天 大后天",
    -3,
)
_STEPS = numbered("前 last/上/去 this/这/本/今 next/下/明 后")
_PERIODS = numbered("week/周/星期/礼拜 month/月 year/年")
_SIZES = "xs", "xl", "xxl", "xxxl"
_LETTERED = "vitamin|plan|type|class|grade|gate|room|block|building|zone|tier|part|option|series"
"""After these, "a" is a letter and no article."""
_MODEL = r"(?:\ ?(?:pro|max|plus|ultra|mini|lite|air)\b){1,2}"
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
        "share": "1 % percent 百分之; 10 成; .1 ‰ 千分之; 0 折",
        "month": "0 月 月份",
    }
)
_SMALL_COINS = {"cent": ("", 0.01), "毛": ("元", 0.1), "角": ("元", 0.1)}
_IN_TEN_THOUSANDS = re.compile("[钱元薪贷借转存额款费价万]")
"""In a question about money, "3w" is 3万 and not 3 watts."""
_AMBIGUOUS_UNITS = {"g": ("gb",), "m": ("mb", "min"), "pound": ("£", "lb")}
"""In ``128g``, ``100m`` and ``5 pounds`` the number is sure, but the unit may be another."""


_NOT_NUMBERS = (
    "一[下直起样般定些共切旦会边键]|一点点|一卡通|[万统唯同]一|十分(?!钟)|千万(?=[不别要])|百[度科货]"
    "|两三(?=[天个次周年])|零[钱食售件]|五金|二维码|二手|万能|[大登]陆|陆续|收拾|队伍|第三方|有一点|半[夜天]"
)
_ENDINGS = (
    "com|org|net|cn|io|edu|gov|uk|de|pdf|docx?|xlsx?|pptx?|csv|txt|zip|png|jpe?g|exe|json|log"
)
_PATTERN = re.compile(
    rf"""
    (?![\s,?!]|\.\D)(?<![a-z](?=[a-z]))(?:  # Most places fail here, at once.
    (?P<skip>{_NOT_NUMBERS}|\b(?:no|some|any|which|this|that|the|new)\ one\b)
    # E-mail and web addresses, the names of files, and ERR_CONNECTION_RESET
  | (?P<address>(?<![\w.+-])(?:https?://)?(?=[\w.+-]{{0,80}}[a-z])[\w+-]{{1,80}}
        (?:(?:\.[\w+-]+)*@[\w-]+(?:\.[\w-]+)+|(?:\.[\w-]+)*\.(?:{_ENDINGS})\b)
        (?:/[\w./?=&%-]*)?
      | (?<!\w)[a-z\d]+(?:_[a-z\d]+)+)
    # The 15 Pro Max of a phone
  | (?P<model>(?<![\d.])\d{{1,4}}{_MODEL})
    # 2024-03-05 and 5/3/2024
  | (?P<iso>(?<![\d.])(?:19|20)\d\d(?P<mark>[-/.])\d\d?(?P=mark)\d\d?(?!\d))
  | (?P<date>(?<![\d.])\d\d?(?P<sign>[-/.])\d\d?(?P=sign)(?:19|20)\d\d(?!\d))
    # 138 0013 8000, 555-0123, 1.2.3 and 10^2
  | (?P<identifier>\(?\d{{3,}}\)?(?:[ -]\d{{3,}}){{2,}}|\d{{3,}}-\d{{4,}}|\d+(?:\.\d+){{2,}}
        |\d+\^[-+]?\d+)
    # 15:00, 3pm, three o'clock and 下午三点半, but not 三点五万
  | (?P<past>(?:half|quarter)\ past\ {numerals.HOUR})\b
  | (?P<period>[上下中]午|[早晚]上|凌晨|早晨|傍晚|夜里)?
    (?P<hour>{numerals.HOUR})
    (?=:\d\d|\ ?[ap]\.?m\b|\.\d\d\ ?[ap]m|\ o'?clock|点(?![{HAN_DIGITS}\d]+[万亿米元折倍公]))
    (?:[:.](?P<minute>\d\d)|\ o'?clock
        |点(?P<minutes>半|\d\d?|[{HAN_DIGITS}十]{{2,3}})?[分钟]?)?
    (?:\ ?(?P<half>[ap])\.?m\b|\ (?:in\ the|at)\ (?P<part>morning|afternoon|evening|night))?
    # Days and months by name. "May" is one only beside a preposition or a number.
  | (?:星期|礼拜|周)(?P<weekday>[一二三四五六日天1-7])(?![个次\d])
  | \b(?P<weekday_name>{any_of(name for name in _WEEKDAYS if len(name) > 1)})s?\b
  | \b(?P<month>{any_of(_MONTHS.keys() - {"may"})}|may(?=\ \d)
        |(?:(?<=\b(?:in|of|to)\ )|(?<=for\ )|(?<=\d(?:th|st|nd|rd)\ )|(?<=\d\ ))may)\b
  | \b(?P<phrase>{any_of(_PHRASES)})\b
  | (?P<day>{any_of(_DAYS)})
  | (?P<relative>(?P<step>\b(?:last|this|next)(?=\ )|[上下这本](?!年)|[前去今明后](?=年))[ 个]?
        (?P<span>{any_of(_PERIODS)})(?![a-z末一二三四五六日天]))
  | (?P<fraction>(?:(?P<whole>\d{{1,9}})\ )?(?P<above>\d\d?)/(?P<below>\d\d?)(?![\d/]))
    # E101, RX-200 and 1Z999; then C++, B- and the D of "vitamin D"
  | (?P<code>(?<![a-z\d])(?!rs\d|[a-z]+\d+{_MODEL})(?:[a-z]+|[a-z]{{1,4}}-)\d[a-z\d]*
        (?:[-.][a-z]*\d[a-z\d]*)*|(?!\d+x\d)\d+[a-z]+\d[a-z\d]{{2,}}
        |[京津沪渝冀豫云辽黑湘皖鲁苏浙赣鄂桂甘晋蒙陕吉闽贵粤川青藏琼宁新][a-z][a-z\d]{{5,6}})
  | \b(?:{_LETTERED})\ (?P<article>a)\b
  | (?P<letter>(?<![a-z\d'])(?:[a-z](?:\+\+?|\#|-(?![a-z\d]))|a(?![a-z\d\ './-])
        |(?:{any_of(_SIZES)})\b|(?<![./-])[b-hj-tv-z](?![a-z\d'/-]|\.[a-z])))
    # Any other number, in digits, numerals or words, with its sign and unit.
  | (?P<before>[$€£¥₹]|\b(?:usd|eur|gbp|rmb|rs)\.?\ ?|[百千]分之)?
    (?P<minus>(?<![\w)%])-(?=\d)|零下|\bminus\ )?
    (?P<number>{numerals.NUMBER})
    (?P<and_half>\ and\ a\ half|个半)?
    (?:(?:st|nd|rd|th)\b
      | [ -]?(?P<unit>{any_of([*_UNITS, *_AMBIGUOUS_UNITS])})s?(?![a-zA-Z])
        (?:(?P<more>(?<=年)半|\ and\ a\ half)  # 一年半, and then 九块九 and 一米八
          |(?<=[块米])(?P<tenths>[1-9一二三四五六七八九]{{1,2}})
           (?![\d个十百年月天次张件斤份位人小周晚])毛?)?
      | (?P<suffix>[a-z]{{1,2}})(?![a-z])|(?P<of_month>[日号]))?
    (?=\ ?(?P<counted>[a-z]+|[^\x00-\x7f])?)
    )
    """,
    re.VERBOSE | re.ASCII,
)
_SCHEME = re.compile(r"^(?:https?://)?(?:www\.)?")
_SEPARATORS = str.maketrans("", "", " -()")
_CODE = re.compile(r"([a-z]+)([\d.]+)")
_MOST = 64
"""Quantities. A text with more is a table, in which the rest are passed over."""
_LONGEST_NUMBER = 15
"""A float holds so many digits exactly."""

CUES = numerals.WORDS.union(
    _MONTHS, _WEEKDAYS, _DAYS, _PHRASES, _SIZES, _PERIODS,
    (name + ending for name in (*_WEEKDAYS, *_DAYS, *_PERIODS) for ending in ("s", "'s")),
    "bcdefghjklmnopqrstvwxyz今明昨@_", ("hour", "day"),
)  # fmt: skip
SIGN = re.compile(rf"\d|[a-z]\.[a-z]{{2}}|(?<![a-z])a(?![a-z ])|(?:{_LETTERED}) a\b|[个上下]星期")
"""A question in which neither one of those words nor this is found has no quantity."""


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
    if not (own or other) and len(first) > 1:  # They may have changed places, as in 两大一小.
        x, y = (
            {each.counted: each.number for each in side if each.counted} for side in (first, second)
        )
        return len(x) > 1 and x.keys() == y.keys() and x != y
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
    elif kind == "past":
        part, _, hour = text.split()
        yield Quantity(f"{in_digits(value_of(hour))}:{30 if part == 'half' else 15}", "time")
    elif kind == "phrase":
        yield from read_quantities(_PHRASES[text])
    elif kind == "iso":
        year, month, day = map(in_digits, map(int, text.split(match["mark"])))
        yield from (Quantity(year), Quantity(month, "month", "月"), Quantity(day, "", "日"))
    elif kind == "date":  # Whether the day or the month comes first is not known.
        yield from (Quantity(in_digits(int(part))) for part in text.split(match["sign"]))
    elif kind == "identifier":
        yield Quantity(text if "^" in text else text.translate(_SEPARATORS))
    elif kind in ("weekday", "weekday_name"):
        yield Quantity(f"weekday{_WEEKDAYS[match[kind]]}", "day")
    elif kind == "month":
        yield Quantity(str(_MONTHS[text]), "month", "月")
    elif kind == "day":
        yield Quantity(f"day{_DAYS[text]}", "day")
    elif kind == "relative":
        yield Quantity(f"period{_PERIODS[match['span']]}{_STEPS[match['step']]}", "day")
    elif kind == "address":
        yield Quantity(_SCHEME.sub("", text).rstrip("/."), "address")
    elif kind == "model":
        yield Quantity(text.replace(" ", ""), "model")
    elif kind == "fraction":
        above, below = int(match["above"]), int(match["below"])
        if above < below and below in (2, 3, 4, 8):
            yield Quantity(in_digits(float(match["whole"] or 0) + above / below))
        else:  # It is more likely a date.
            yield from (
                Quantity(n.lstrip("0")) for n in match.group("whole", "above", "below") if n
            )
    elif kind == "code":
        parts = _CODE.fullmatch(code := text.replace("-", ""))
        yield Quantity(parts[2], "", parts[1]) if parts else Quantity(code)
    elif kind in ("letter", "article"):
        yield Quantity(match[kind], "letter")


def _time(match: re.Match[str]) -> Quantity:
    hour, minutes = int(value_of(match["hour"])), match["minute"] or match["minutes"] or "0"
    minute = 30 if minutes == "半" else int(value_of(minutes))
    told = match["half"] or match["part"] or match["period"]
    if told:
        half = "am" if told in ("a", "morning", "上午", "早上", "凌晨", "早晨") else "pm"
    else:
        half = "pm" if hour > 12 else "am" if match["hour"].startswith("0") else ""
    return Quantity(f"{hour % 12 or 12}" + f":{minute:02}" * bool(minute), "time", half)


def _amount(match: re.Match[str]) -> Quantity:
    spelled, name = match["number"], match["unit"] or (match["before"] or "").strip(". ")
    if len(spelled) > _LONGEST_NUMBER and spelled.isascii() and spelled[0].isdigit():
        return Quantity(spelled.replace(",", ""))
    value = value_of(spelled) + 0.5 * bool(match["and_half"] or match["more"])
    if tenths := match["tenths"]:
        value += value_of(tenths) / 10 ** len(tenths)
    if name == "折" and value > 10:  # 八五折 is 8.5折.
        value /= 10
    if name in _SMALL_COINS:
        name, value = _SMALL_COINS[name][0], value * _SMALL_COINS[name][1]
    elif name == "w" and value < 1000 and _IN_TEN_THOUSANDS.search(match.string):
        name, value = "", value * 1e4
    value = -value if match["minus"] else value
    number = in_digits(value)
    if name:
        dimension, unit, size = _UNITS.get(name, ("", name, 0))
        return Quantity(number, dimension, unit, round(value * size, 6) if size else None)
    is_version = "." in spelled and spelled.replace(".", "").isdecimal() and value % 1
    if is_version or (len(spelled) > 2 and spelled.startswith("0") and spelled.isdecimal()):
        number = "-" * (value < 0) + spelled
    is_day = match["of_month"] and match.string.endswith("月", 0, match.start())
    unit = "日" if is_day else (match["suffix"] or "").removesuffix("x")
    return Quantity(number, "", unit, counted=match["counted"] or "")
