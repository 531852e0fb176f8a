"""FAQs, queries and piles of duplicates, made from the matches of a pair file."""

import random
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from contestants import read

from qmkit.linking import components


class SearchSet(NamedTuple):
    """A FAQ with one wording for each answer, and queries."""

    faq: list[str]
    covered: list[tuple[str, int]]
    """Other wordings, each with the position of its entry."""
    uncovered: list[str]


def groups_of(*paths: Path) -> list[list[str]]:
    """Return the questions that matches link, in a seeded order. Others are groups of one."""
    rows = [row for path in paths for row in read(path)]
    links = [[text] for row in rows for text in row.pair] + [row.pair for row in rows if row.label]
    members = defaultdict(list)
    for text, root in components(links).items():
        members[root].append(text)
    groups, chance = list(members.values()), random.Random(0)
    for each in groups, *groups:
        chance.shuffle(each)
    return groups


def search_set(groups: list[list[str]], entries: int | None = None) -> SearchSet:
    """Put some groups in a FAQ, by default half. The rest are what it does not cover."""
    inside, outside = groups[: (entries := entries or len(groups) // 2)], groups[entries:]
    return SearchSet(
        [group[0] for group in inside],
        [(group[1], at) for at, group in enumerate(inside) if len(group) > 1],
        [group[0] for group in outside],
    )


def pile(groups: list[list[str]], size: int) -> tuple[list[str], list[int]]:
    """Return whole groups' questions, shuffled, and the group of each."""
    rows = [(text, at) for at, group in enumerate(groups) for text in group][:size]
    random.Random(0).shuffle(rows)
    return [text for text, _ in rows], [at for _, at in rows]
