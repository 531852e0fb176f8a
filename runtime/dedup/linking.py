"""From distinct questions to their links, their groups and the one that stands for each group."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from qmkit.dedup.grouping import Link, group
from qmkit.dedup.threshold import BACKGROUND, rule_for
from qmkit.model.calibration import sigmoid
from qmkit.model.conflict_weights import DECISIVE, corrected, weights_of
from qmkit.progress import Advance
from qmkit.scoring.nearest import Vectors
from qmkit.search.catalogue import Catalogue
from qmkit.search.keywords import Positions
from qmkit.search.models import Models
from qmkit.text.conflicts import WORD, signature

_NEIGHBOURS = {False: 10, True: 5}
"""Links from each question, without a cross-encoder and with one."""
_BY_KEYWORD = 3
"""And so many by their rarest words, as the nearest may all have another order number."""
_WORTH_READING = -4.0
"""A cross-encoder is not asked about a pair whose first estimate has lower log-odds."""
_LIFT = 0.5
"""The log-odds by which judging may lift a sentence encoder's estimate."""
_DOUBT = 0.1
"""The margin against a pair that differs in one word, which the rest of two groups may outvote."""
_AT_ONCE = 4096


class Questions:
    """Distinct questions, as the items to group.

    With no ``threshold``, each has its own, which is higher where it has many near neighbours.
    """

    def __init__(
        self, models: Models, texts: Sequence[str], vectors: Vectors, threshold: float | None
    ) -> None:
        self._rule = rule_for(models.matcher)
        self._catalogue = Catalogue(models, texts, vectors, weights=self._rule.keywords)
        self._matcher, self._is_default = models.matcher, threshold is None
        if threshold is None:
            threshold = self._rule.threshold(models.matcher.threshold, len(texts))
        self._thresholds = np.full(len(texts), threshold)
        self._scores: dict[Link, float] = {}
        self._conflicts: dict[Link, bool] = {}

    def margins(self, pairs: list[Link]) -> list[float]:
        """Return how far the score of each pair is above the threshold."""
        first, second = np.array(pairs, np.int64).reshape(-1, 2).T.copy()
        log_odds, findings = self._catalogue.judge(self._catalogue.own, first, second)
        scores = sigmoid(corrected(log_odds, findings, self._matcher.conflict_weights)).round(6)
        weights = weights_of(findings, self._matcher.conflict_weights)
        self._scores.update(zip(pairs, scores.tolist(), strict=True))
        conflicts = weights < DECISIVE
        self._conflicts.update(zip(pairs, conflicts.tolist(), strict=True))
        thresholds = (self._thresholds[first] + self._thresholds[second]) / 2
        margins = scores - thresholds * np.where(conflicts, 1, weights)
        if self._is_default and len(swaps := np.flatnonzero(findings == WORD)):
            own = self._catalogue.own
            cosines = self._catalogue.cosines(own, first[swaps], second[swaps, None])[:, 0]
            doubted = swaps[cosines < self._rule.synonyms]
            margins[doubted] = np.minimum(margins[doubted], -_DOUBT)
        found: list[float] = margins.tolist()
        return found

    def conflict(self, first: int, second: int) -> bool:
        """Tell whether two questions may not share a group."""
        link = min(first, second), max(first, second)
        if link not in self._conflicts:
            found = self._catalogue.compare(*map(self._catalogue.own.texts.__getitem__, link))
            weight = weights_of(
                np.array([found.findings], np.uint8), self._matcher.conflict_weights
            )
            self._conflicts[link] = bool(weight[0] < DECISIVE)
        return self._conflicts[link]

    def signature(self, item: int) -> Hashable:
        """Return what questions share that conflict with the same others."""
        return signature(self._catalogue.own.texts[item], self._matcher.tokenizer.is_unknown)

    def representatives(
        self, copies: Positions, earlier: Sequence[int], stands: NDArray[np.bool_], advance: Advance
    ) -> tuple[Positions, list[float]]:
        """Return for each question the one that stands for its group, and its score against it.

        Args:
            copies: How many rows each question has.
            earlier: The groups that the first questions are in already.
            stands: Which of those stand for their groups.
            advance: Counts the questions whose neighbours have been found.
        """
        size, old, members = len(copies), len(earlier), defaultdict(list)
        for item, number in enumerate(earlier):
            members[number].append(item)
        likely = [link for link in self._likely_links(advance) if link[1] >= old]
        links = dict(zip(likely, self.margins(likely), strict=True))
        groups, head = group(size, links, self, members.values()), np.arange(size)
        for own in groups:
            head[own] = own[0]
        support = copies.astype(np.float64)
        for a, b in links:
            if head[a] == head[b]:
                support[a] += self._scores[a, b] * copies[b]
                support[b] += self._scores[a, b] * copies[a]
        for own in (own for own in groups if len(own) > 1):
            head[own] = max(own, key=lambda item: (stands[item], item < old, support[item]))
        pairs = [(min(pair), max(pair)) for pair in enumerate(head.tolist())]
        self.margins([(a, b) for a, b in pairs if a != b and (a, b) not in self._scores])
        return head, [self._scores.get(pair, 1.0) for pair in pairs]

    def _likely_links(self, advance: Advance) -> list[Link]:
        """Return the pairs that are worth judging, and settle each question's threshold."""
        catalogue, own, reranks = (
            self._catalogue,
            self._catalogue.own,
            self._catalogue.models.reranks,
        )
        parts, backgrounds = [], []
        for start in range(0, len(own.texts), _AT_ONCE):
            which = np.arange(start, min(start + _AT_ONCE, len(own.texts)))
            found = catalogue.retrieve(own, which, 0)
            cosines = -np.sort(-catalogue.cosines(own, which, found.positions))
            backgrounds.append(cosines[:, BACKGROUND].copy())
            both = (
                found.first(_NEIGHBOURS[reranks] + 1),
                catalogue.by_keyword(own, which, _BY_KEYWORD),
            )
            parts.append([np.hstack(part) for part in zip(*both, strict=True)])
            advance(len(which))
        if self._is_default:
            self._thresholds = self._rule.raised(
                self._thresholds[0], own, np.concatenate(backgrounds)
            )
        positions, log_odds = (np.concatenate(part) for part in zip(*parts, strict=True))
        thresholds = (self._thresholds[:, None] + self._thresholds[positions]) / 2
        likely = log_odds > _WORTH_READING if reranks else sigmoid(log_odds + _LIFT) >= thresholds
        rows, columns = np.nonzero(likely & (positions >= 0))
        ends = np.sort([rows, positions[rows, columns]], axis=0).tolist()
        return [link for link in dict.fromkeys(zip(*ends, strict=True)) if link[0] != link[1]]
