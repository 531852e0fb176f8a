"""``deduplicate``: grouping the questions that mean the same."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qmkit.model.calibration import sigmoid
from qmkit.progress import Progress, no_progress
from qmkit.scoring.checks import checked_text
from qmkit.scoring.matcher import Matcher
from qmkit.search.catalogue import Catalogue
from qmkit.search.grouping import Link, group
from qmkit.search.models import Models
from qmkit.search.threshold import given
from qmkit.text.rules import FOLDING, bare

_NEIGHBOURS = {False: 10, True: 5}
"""Links from each question, without a cross-encoder and with one."""
_WORTH_READING = -4.0
"""A cross-encoder is not asked about a pair whose first estimate has lower log-odds."""
_AT_ONCE = 4096


class Groups(NamedTuple):
    """Each array has an entry for each question."""

    group: NDArray[np.int64]
    """From 1, in the order in which the groups first appear."""
    representative: NDArray[np.int64]
    """The position of the question that stands for its group."""
    threshold: float
    cut: int
    """How many distinct questions were cut to the model's length."""
    foreign: int
    """How many are outside its languages, and so were grouped only with their copies."""


def deduplicate(
    matcher: Matcher,
    questions: Iterable[str],
    *,
    retriever: Matcher | None = None,
    threshold: float | None = None,
    progress: Progress = no_progress,
) -> Groups:
    """Group the questions that mean the same. An empty one is a group of its own.

    Args:
        matcher: The model that scores pairs.
        questions: The texts.
        retriever: As for ``Index.build``.
        threshold: The lowest average score between two groups that join. By default it is
            above the matcher's, the more so the more questions there are.
        progress: For a command's progress bars.

    Raises:
        InputError: A question is not valid text.
    """
    if isinstance(questions, str):
        questions = [questions]
    texts = [checked_text(f"questions[{at}]", text) for at, text in enumerate(questions)]
    models = Models(matcher, retriever)
    first: dict[str | int, int] = {}
    folded = list(map(FOLDING.apply, texts))
    copy_of = [first.setdefault(bare(text) or at, at) for at, text in enumerate(folded)]
    distinct = np.array([at for key, at in first.items() if isinstance(key, str)], np.int64)
    if threshold is None:
        threshold = _usual_threshold(models.matcher.threshold, len(distinct))
    threshold = given(threshold).value
    chosen, cut, foreign = np.arange(len(texts)), 0, 0
    if len(distinct):
        encoded = models.encode([texts[at] for at in distinct], progress, rounded=False)
        cut, foreign = encoded.cut, int(encoded.foreign.sum())
        distinct, vectors = distinct[~encoded.foreign], encoded.vectors
        if len(distinct) > 1:
            own, folded = ([forms[at] for at in distinct.tolist()] for forms in (texts, folded))
            vectors = vectors[~encoded.foreign] if foreign else vectors
            catalogue = Catalogue(models, own, vectors, folded)
            copies = np.bincount(copy_of)[distinct]
            chosen[distinct] = distinct[_representatives(catalogue, copies, threshold, progress)]
    representative = chosen[copy_of]
    numbers: dict[int, int] = {}
    groups = [numbers.setdefault(at, len(numbers) + 1) for at in representative.tolist()]
    return Groups(np.array(groups, np.int64), representative, threshold, cut, foreign)


def _usual_threshold(for_pairs: float, size: int) -> float:
    """Raise the odds with the number of questions: among many, some are near by chance."""
    stricter = max(math.sqrt(size / 500), 1.5)
    return round(stricter * for_pairs / (stricter * for_pairs + 1 - for_pairs), 6)


def _representatives(
    catalogue: Catalogue, copies: NDArray[np.int64], threshold: float, progress: Progress
) -> NDArray[np.int64]:
    """Return for each question the one in its group that the most rows match best."""

    def judge(pairs: list[Link]) -> NDArray[np.float64]:
        first, second = np.array(pairs, np.int64).T.copy()
        return sigmoid(catalogue.judge(catalogue.own, first, second[:, None])[:, 0])

    size, reranks = len(copies), catalogue.models.reranks
    links: dict[Link, float] = {}
    with progress(size, "Comparing") as advance:
        for start in range(0, size, _AT_ONCE):
            which = np.arange(start, min(start + _AT_ONCE, size))
            found = catalogue.retrieve(catalogue.own, which, 0)
            positions, log_odds = found.first(_NEIGHBOURS[reranks] + 1)
            likely = log_odds > _WORTH_READING if reranks else sigmoid(log_odds) >= threshold
            rows, columns = np.nonzero(likely & (positions >= 0) & (positions != which[:, None]))
            ends = np.sort([which[rows], positions[rows, columns]], axis=0).tolist()
            scores = sigmoid(log_odds[rows, columns]).tolist()
            estimates = dict(zip(zip(*ends, strict=True), scores, strict=True))
            if not reranks:
                links.update(estimates)
            elif fresh := [link for link in estimates if link not in links]:
                links.update(zip(fresh, judge(fresh).tolist(), strict=True))
            advance(len(which))
    groups, owner = group(size, links, judge, threshold), np.arange(size)
    for members in groups:
        owner[members] = members[0]
    support = copies.astype(np.float64)
    for (a, b), score in links.items():
        if owner[a] == owner[b]:
            support[a] += score * copies[b]
            support[b] += score * copies[a]
    for members in groups:
        owner[members] = max(members, key=support.__getitem__)
    return owner
