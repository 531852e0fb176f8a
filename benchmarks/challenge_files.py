"""Reading the challenge set. Its files are described in challenge/README.md."""

import csv
from typing import NamedTuple

from contestants import HERE

from qmkit.scoring.scorer import Pair

LANGUAGES = {"zh": "Chinese", "en": "English"}


class Case(NamedTuple):
    """A labelled pair."""

    kind: str
    language: str
    pair: Pair
    label: bool


class Ticket(NamedTuple):
    """Tickets of one cluster are duplicates, and other clusters of its family are near misses."""

    id: str
    language: str
    cluster: str
    family: str
    boilerplate: str
    question: str


def _records(name: str) -> list[dict[str, str]]:
    with (HERE / "challenge" / name).open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream, delimiter="\t", quoting=csv.QUOTE_NONE))


def read_cases(split: str) -> list[Case]:
    """Return a split's pairs."""
    return [
        Case(row["kind"], row["language"], (row["text_a"], row["text_b"]), row["label"] == "1")
        for row in _records(f"pairs_{split}.tsv")
    ]


def read_tickets(split: str) -> list[Ticket]:
    """Return a split's tickets."""
    return [Ticket(**row) for row in _records(f"tickets_{split}.tsv")]
