"""The ways people write that two questions do or do not match."""

import unicodedata
from functools import lru_cache

_WORDS = {
    **dict.fromkeys(("true", "t", "yes", "y", "是", "真", "相似", "相同", "匹配"), 1),
    **dict.fromkeys(("false", "f", "no", "n", "否", "假", "不是", "不相似", "不同", "不匹配"), 0),
    **dict.fromkeys(("duplicate", "match", "same", "similar", "equivalent", "paraphrase"), 1),
    **dict.fromkeys(("different", "dissimilar", "mismatch", "不相同"), 0),
}


@lru_cache(maxsize=64)
def parse_label(text: str) -> int | None:
    """Return 1 for a match, 0 for none, and None for text that is no label."""
    word = unicodedata.normalize("NFKC", text).strip().rstrip(".。").casefold()
    try:
        return {0.0: 0, 1.0: 1}.get(float(word.replace(",", ".")))
    except ValueError:
        negation, _, rest = word.replace("_", " ").replace("-", " ").partition(" ")
        if negation in ("no", "non", "not") and _WORDS.get(rest):
            return 0
        return _WORDS.get(word)
