"""When two texts are spellings of one question. Scoring, search, dedup and GML all ask here."""

import re
import unicodedata

from qmkit.text.rules import FOLDING, PADDING, PLAIN, simplify

_INVISIBLE = "\0\xad\u200b\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060\ufe0e\ufe0f\ufeff"
_PLAIN = PLAIN | str.maketrans("⁄−", "/-", _INVISIBLE)
_SUPERSCRIPT = re.compile("[⁺⁻]?[⁰¹²³⁴-⁹]+")
_FRACTION = re.compile(r"(?<=\d)(?=[¼-¾⅐-⅞])")
_NEEDS_CARE = re.compile(f"[⁰¹²³⁴-⁹¼-¾⅐-⅞{''.join(map(chr, _PLAIN))}]")
_CASED_UNIT = re.compile(r"(?<![A-Za-z])(m(?:Wh?|Ω|J|Pa)|[KMGT]b|[KMG]Bps)(?![A-Za-z])")
"""In lower case these would read as megawatts, megabytes or megabits a second."""
_MAY_HAVE_UNIT = re.compile("m[WΩJP]|[KMGT][bB]")
_VARIANTS = {"帐": "账", "妳": "你", "著": "着", "软体": "软件", "硬体": "硬件", "网路": "网络"}
_VARIANT = re.compile(
    "帐(?<![蚊营]帐)(?![篷幕])|妳|著(?<![显名原巨土专编]著)(?![名作称者述])|软体(?!动)|硬体|网路(?!由)"
)
"""OpenCC's simplified characters leave these where traditional text has 帳號, 看著 or 軟體."""
_IDLE_SPACE = re.compile(r" (?:(?<![a-z\d] )|(?<=\d )(?!\d)|(?<=[a-z] )(?![a-z]))")
_FINAL_MARKS = "?.。~!"
_SMALL_NUMBER = re.compile(r"(?<!\d)\d\d?\Z")


def fold(text: str) -> str:
    """Return a question in lower case, plain forms and simplified characters, singly spaced.

    What carries meaning stays: ``10²`` becomes ``10^2``, ``1½`` becomes ``1 1/2``, and a unit such
    as ``mW`` keeps its case. The result is empty if nothing in the text is visible.
    """
    if not text.isascii():
        if _NEEDS_CARE.search(text):
            marked = _FRACTION.sub(" ", _SUPERSCRIPT.sub(r"^\g<0>", text))
            text = unicodedata.normalize("NFKC", marked).translate(_PLAIN).strip(PADDING) or text
        text = simplify(unicodedata.normalize("NFKC", text))
        text = _VARIANT.sub(_usual_variant, text)
    if not (text := text.strip(PADDING)).isprintable() or "  " in text:
        text = "\n".join(filter(None, (" ".join(line.split()) for line in text.splitlines())))
    if (lower := text.lower()) == text or not _MAY_HAVE_UNIT.search(text):
        return lower
    parts = _CASED_UNIT.split(text)
    parts[::2] = map(str.lower, parts[::2])
    return "".join(parts)


def _usual_variant(found: re.Match[str]) -> str:
    return _VARIANTS[found[0]]


def key(folded: str) -> str:
    """Return what all spellings of a question share.

    Final marks do not count, nor spaces, unless they part two words or two numbers.
    """
    text = _IDLE_SPACE.sub("", folded.replace("\n", " "))
    bare = text.rstrip(_FINAL_MARKS)
    is_factorial = text.startswith("!", len(bare)) and _SMALL_NUMBER.search(bare[-4:])
    return bare + "!" if is_factorial else bare or text


def are_same(first: str, second: str) -> bool:
    """Tell whether two folded questions have one key. Most pairs fail a quicker test."""
    a, b = "".join(first.split()), "".join(second.split())
    return a.rstrip(_FINAL_MARKS) == b.rstrip(_FINAL_MARKS) and key(first) == key(second)


def format_4_key(text: str) -> str:
    """Return the key whose hash stands for a question in the evidence of a format 4 folder."""
    joined = "".join(FOLDING.apply(text).split())
    return joined.rstrip("?.。") or joined
