"""Non-matches that differ from a match in one key word, which few collections hold ready-made."""

from collections import Counter

from qmkit.text.tagger import Tagger

_WORDS = 128


class NearMisses:
    """Rewrites normalized questions, taking a question's rarest word for its key word."""

    def __init__(self, texts: list[str]) -> None:
        tagger = Tagger(None)
        self._texts = texts
        self._words = [
            list(dict.fromkeys(w for w, _ in tagger.words(text, _WORDS) if w.isalnum() and w[1:]))
            for text in texts
        ]
        self._counts = Counter(word for words in self._words for word in words)

    def rewrite(self, question: int, match: int, stranger: int) -> str | None:
        """Return ``question`` with a key word that its match shares swapped for a stranger's."""
        text, partner = self._texts[question], self._texts[match]
        shared = [w for w in self._words[question] if w in partner and text.count(w) == 1]
        new = [w for w in self._words[stranger] if w not in text and w not in partner]
        if not (shared and new):
            return None
        rarity = self._counts.__getitem__
        return text.replace(min(shared, key=rarity), min(new, key=rarity))
