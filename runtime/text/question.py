"""What one folded question holds: its words, quantities, names and negations."""

import re
from functools import cached_property

from qmkit.text import negation
from qmkit.text._words import count_content, find, split, unlisted
from qmkit.text.language import count_words
from qmkit.text.lexicon import FUNCTION_WORDS, Sense, lexicon, stem
from qmkit.text.quantities import CUES, SIGN, Quantity, read_quantities

Name = tuple[str, int, int]
"""A name's spelling, the position of its first word, and its number of words."""

_READ = 2000
"""Characters. A shared template has been taken off by now, so a question's own text fits."""
_CLOSE = 8
_SURNAMES = (
    "王李张刘陈杨黄赵吴周徐孙马朱胡郭何林罗郑梁谢宋唐许韩冯邓曹"
    "彭曾肖田董袁潘蒋蔡余杜叶程苏魏吕丁沈姚卢姜崔"
)
_TITLES = "先生|女士|小姐|老师|医生|大夫|经理|主任|师傅|律师|教授"
_PERSON = re.compile(
    f"[{_SURNAMES}](?:(?<=[小老].)|(?={_TITLES}))"
    "|(?<![一两二三四五几这那每行主紧夸纸开女大魔国\\d])[王李张刘陈杨赵吴孙朱郭郑韩冯邓曹彭袁潘蒋蔡魏]"
    "[小晓建志文国美海]?(?![子者牌贴列述旧的了是])[\u4e00-\u9fff]"
)
"""A surname with a title, or one that is seldom an ordinary word with a given name."""
_SENDER = re.compile(r"(?:this is|name is|regards|thanks|sincerely|我是[小老]?)\W{0,3}([a-z]+|\w)")
"""Who writes is not what is asked."""


class Question:
    """A question's words. What few comparisons need is worked out on first use.

    Attributes:
        bag: The set of its stems.
        opposable: Its phrases that have opposites, each with its position.
        names: Each name, under its number in the lists or else under its spelling.
    """

    def __init__(self, folded: str) -> None:
        known = lexicon()
        self.text = text = folded[:_READ]
        self.is_ascii = text.isascii()
        self.words = words = split(text)
        self.stems = list(map(stem, words))
        self.bag = frozenset(self.stems)
        self.has_negator = not negation.NEGATORS.isdisjoint(self.bag) or (
            ("-free" in text or "w/o" in text) and bool(negation.FREE.search(text))
        )
        self.may_have_quantities = not CUES.isdisjoint(words) or bool(SIGN.search(text))
        self.opposable = find(self.stems, known.opposable)
        self.names: dict[int | str, Name] = {}
        for phrase, at in find(words, known.named).items():
            self.names[known.names[phrase]] = "".join(phrase), at, len(phrase)
        unknown, ordinary = unlisted(words, known.english)
        # In another language, most words are not English, and none of them need be a name.
        if len(unknown) > ordinary + 1 and not count_words(text)[0]:
            unknown = []
        if unknown := unknown if self.is_ascii else unknown + _PERSON.findall(text):
            listed = {word for _, at, size in self.names.values() for word in words[at : at + size]}
            listed.update(_SENDER.findall(text))
            for name in unknown:
                start, size = (name, 1) if name.isascii() else (name[0], len(name))
                if start not in listed:
                    self.names[name] = name, words.index(start), size

    @cached_property
    def quantities(self) -> list[Quantity]:
        """Its numbers, amounts, dates and codes."""
        return read_quantities(self.text)

    @cached_property
    def polarity(self) -> negation.Polarity:
        """What it denies and affirms."""
        return negation.read_polarity(self.text)

    def senses(self) -> set[Sense]:
        """Return where its phrases stand among the opposites."""
        return set().union(*map(lexicon().senses.__getitem__, self.opposable))

    def participants(self) -> list[str]:
        """Return its stems, with each listed name as one word that its aliases share."""
        words = self.stems.copy()
        for thing, (_, at, size) in sorted(self.names.items(), key=lambda entry: -entry[1][1]):
            if isinstance(thing, int):
                words[at : at + size] = [f"name{thing}"]
        return words

    def span(self, at: int, size: int) -> slice:
        """Return where some of its words are in its text."""
        spans: list[tuple[int, int]] = []
        split(self.text, spans)
        return slice(spans[at][0], spans[at + size - 1][1])


class Contrast:
    """Two questions, with the stems that they share and those that each has alone.

    Attributes:
        content: How many words of substance each of those three sets has.
    """

    __slots__ = "content", "first", "other", "own", "second", "shared"

    def __init__(self, first: Question, second: Question) -> None:
        self.first, self.second = first, second
        self.shared = shared = first.bag & second.bag
        self.own, self.other = own, other = first.bag - shared, second.bag - shared
        self.content = (
            count_content(shared, FUNCTION_WORDS),
            count_content(own, FUNCTION_WORDS),
            count_content(other, FUNCTION_WORDS),
        )

    @property
    def is_close(self) -> bool:
        """Whether they differ in few words, so that those may stand in each other's place."""
        most = _CLOSE if self.first.is_ascii and self.second.is_ascii else 2 * _CLOSE
        return self.content[1] + self.content[2] <= most

    @property
    def overlap(self) -> float:
        """The share of their words of substance that both have; a neutral half if none differs."""
        shared, own, other = self.content
        return shared / (shared + own + other) if own or other else 0.5
