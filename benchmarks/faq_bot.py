"""A FAQ bot's figures, on FAQs with several wordings for each answer, beside two peers.

The peers choose no threshold, so each gets the best one for the very queries that it is judged on.
"""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from contestants import HERE, Contestant, classifier, install_peer

from qmkit import Index, Matcher
from qmkit.export.pipeline import export
from qmkit.files.asked import open_questions
from qmkit.files.faq import read_faq
from qmkit.train.pipeline import Files, train
from qmkit.train.settings import Choices

_WRONG = 0.03
_COLUMNS = {
    "first_hit": "First hit",
    "recall": "Answered rightly",
    "wrong_answers": "Answered wrongly",
    "uncovered_answered": "Uncovered answered",
    "recall_with_suggestions": "Rightly or suggested",
    "uncovered_suggested": "Uncovered suggested",
}


class FaqSet(NamedTuple):
    """A FAQ, its queries, and the share of the uncovered ones that a peer may answer."""

    name: str
    faq: Path
    queries: Path
    allowed: float

    def labelled(self) -> list[tuple[str, str]]:
        """Return each query with its entry's label, or with "" for none."""
        with open_questions(self.queries, "query") as file:
            return [(query, cells[1] or "") for cells, query in file]

    def examples(self) -> list[tuple[str, str]]:
        """Return each wording with its entry's label."""
        faq, _ = read_faq(self.faq)
        column = faq.answer_column if faq.id_column is None else faq.id_column
        labels = [faq.rows[row][column] for row in faq.owners]
        return list(zip(faq.wordings, labels, strict=True))


def faq_sets(data: Path, split: str) -> Iterator[FaqSet]:
    """Yield the public sets, and then qmkit's own."""
    for name, size, allowed in ("CLINC", 5, 0.05), ("CLINC", 10, 0.05), ("Banking", 10, 0.1):
        folder = data / "intents" / name.lower()
        yield FaqSet(f"{name}, {size}", folder / f"faq{size}.tsv", folder / f"{split}.tsv", allowed)
    for name, code in ("Chinese", "zh"), ("English", "en"):
        files = (HERE / f"faqs/{code}_{split}_{kind}.tsv" for kind in ("faq", "queries"))
        yield FaqSet(name, *files, 0.1)


def row(own: FaqSet, name: str, figures: dict[str, float], seconds: float) -> str:
    """Return a line of the table."""
    cells = [f"{100 * figures[key]:.1f}" if key in figures else "" for key in _COLUMNS]
    return f"| {own.name} | {name} | {' | '.join(cells)} | {seconds:.1f} |"


def peer_figures(own: FaqSet, found: list[tuple[str, float]]) -> dict[str, float]:
    """Judge each query's best label and its score, at the lowest threshold within the limits."""
    expected = np.array([label for _, label in own.labelled()])
    labels, scores = map(np.array, zip(*found, strict=True))
    covered, right = expected != "", labels == expected
    threshold = max(
        np.sort(np.where(right, -np.inf, scores)[some])[-1 - int(share * some.sum())]
        for some, share in ((covered, _WRONG), (~covered, own.allowed))
    )
    answered = scores > threshold
    return {
        "first_hit": right[covered].mean(),
        "recall": (right & answered)[covered].mean(),
        "wrong_answers": (~right & answered)[covered].mean(),
        "uncovered_answered": answered[~covered].mean(),
    }


def ours(own: FaqSet, name: str, model: Path, spent: float = 0) -> str:
    """Return the line of qmkit with a model, whose making has taken some seconds."""
    matcher, start = Matcher.load(model), time.perf_counter()
    index = Index.build(matcher, own.faq)
    seconds = spent + time.perf_counter() - start
    return row(own, name, index.evaluate(own.labelled()), seconds)


def trained(own: FaqSet, work: Path) -> str:
    """Return the line of qmkit after ``qm-train`` and ``qm-export --quantize``."""
    start = time.perf_counter()
    train(Files(own.faq), Choices(), work / "faq-checkpoint", force=True)
    export(str(work / "faq-checkpoint"), work / "faq-model", quantize=True, force=True)
    return ours(own, "qmkit, trained", work / "faq-model", time.perf_counter() - start)


def theirs(own: FaqSet, peer: Contestant) -> str:
    """Return a peer's line."""
    peer.request(job="load")
    seconds = peer.request(job="learn", examples=own.examples())["seconds"]
    found = peer.request(job="classify", texts=[query for query, _ in own.labelled()])["found"]
    peer.stop()
    return row(own, peer.name, peer_figures(own, found), seconds)


def table(data: Path, model: Path, work: Path, split: str) -> Iterator[str]:
    """Yield the table."""
    install_peer("SetFit", work)
    yield f"| Set | | {' | '.join(_COLUMNS.values())} | Seconds to learn |\n" + "|---" * 9 + "|"
    for own in faq_sets(data, split):
        yield ours(own, "qmkit", model)
        yield trained(own, work)
        for name in "Cosine", "SetFit":
            yield theirs(own, classifier(name, work))
