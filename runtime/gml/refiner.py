"""Scoring new pairs by gradual machine learning. Nothing outlives a window."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qmkit.gml import keywords, links, wording
from qmkit.gml.evidence import Evidence, Weights
from qmkit.gml.factors import CHAINS, Floats
from qmkit.gml.options import Settings
from qmkit.gml.panel import Panel, Reading
from qmkit.gml_native import UNKNOWN, Graph, Parameters, Schedule, infer, unary_log_odds
from qmkit.model.calibration import sigmoid
from qmkit.model.conflict_weights import Findings, corrected
from qmkit.scoring.nearest import Vectors
from qmkit.scoring.scorer import Pair, Scored
from qmkit.text.language import LANGUAGES, language_of

_TRUST = 0.5
"""What an inferred neighbour's label is worth beside a known one's."""
_HEAVIEST_TRIANGLE = 2.0
"""With more, one wrong guess would carry its neighbours along."""
_WINDOWS_TOGETHER = 8
"""So a graph has 16,384 pairs at most."""


class Described(NamedTuple):
    """What the graph needs of some pairs: arrays with a row for each."""

    hashes: NDArray[np.int64]
    known: NDArray[np.int8]
    implied: NDArray[np.int8]
    families: NDArray[np.int64]
    familiar: NDArray[np.bool_]
    """The evidence has enough of its language."""
    findings: Findings
    features: Floats
    places: Vectors
    """Its unit vectors in all the spaces, side by side."""


class Refiner:
    """Evidence, with the encoders that it was gathered by. Threads may share one.

    Attributes:
        threshold: The lowest refined score that is a match.
        factors: The names of the columns of an explanation.
        conflicts: The conflicts' weights, which apply to what the graph infers.
        parameters: Those of the graphs that `graph` makes.
    """

    def __init__(
        self, panel: Panel, evidence: Evidence, weights: Weights, settings: Settings
    ) -> None:
        self.panel, self.evidence, self.weights = panel, evidence, weights
        self.threshold = float(weights.threshold[0])
        layout, cases = evidence.layout, evidence.cases
        self.factors = [*layout.names, "conflicts"]
        self.conflicts = (
            evidence.summary.conflicts or panel.models[0].manifest.calibration.conflicts
        )
        self._settings = settings
        self._schedule = Schedule(settings.top_m, settings.top_k, settings.sweeps, settings.seed)
        self._first = Parameters(cases.first_parameters)
        # Links between two new pairs are further kinds, with a part of the learned weights.
        tentative = weights.parameters[layout.links].copy()
        tentative[:, :2] *= _TRUST
        self.parameters = Parameters(np.vstack([weights.parameters, tentative]))
        factors = layout.factors + layout.factors[layout.links]
        self._columns = [layout.names.index(factor.name) for factor in factors]
        self._columns.append(layout.names.index(CHAINS))
        self._familiar = np.isin(LANGUAGES, evidence.summary.languages)
        # After the new pairs come a non-match and a match for triangles, and then the cases.
        self._labels = np.concatenate([np.array([0, 1], np.int8), cases.labels])
        self._expected = np.concatenate([[0, 0], cases.expected])
        # A triangle weighs what a chain of the evidence was found to, for a match and against one.
        both = np.full((2, len(factors)), np.nan)
        both[:, layout.chains] = 1, -1
        match, other = unary_log_odds(Graph(both, [1, 0]), self.parameters)
        self._triangle_weight = float(np.clip((match - other) / 2, 0, _HEAVIEST_TRIANGLE))

    def is_evidence(self, pairs: Iterable[Pair]) -> NDArray[np.bool_]:
        """Return which pairs the evidence has a label for."""
        hashes = wording.question_hashes(pairs, self.evidence.summary.format)
        found: NDArray[np.bool_] = self.evidence.chains.look_up(hashes)[0] != UNKNOWN
        return found

    def stream(
        self, windows: Iterable[Sequence[Pair]], *, raw: bool = False, explain: bool = False
    ) -> Iterator[Scored]:
        """Score one list of checked pairs after another, several of them in each graph."""

        def summarized(reading: Reading) -> tuple[Scored, Described]:
            """Keep no vectors of a window while the next ones are read."""
            _, _, findings, outputs, log_odds = plain = reading.plain
            own = self.panel.models[0].raw(plain) if raw else None
            scored = Scored(outputs.raw, log_odds, findings, outputs.cut, outputs.foreign, own)
            return scored, self.describe(reading)

        found = map(summarized, self.panel.read(windows))
        while together := list(islice(found, _WINDOWS_TOGETHER)):
            filled = [part for _, part in together if len(part.known)]
            log_odds, shares = self.decide(join(filled or [together[0][1]]), explain=explain)
            start = 0
            for plain, part in together:
                own = slice(start, start := start + len(part.known))
                present = ~np.isnan(plain.log_odds)
                known = np.zeros(len(present), np.bool_)
                plain.log_odds[present], known[present] = log_odds[own], part.known != UNKNOWN
                told = np.full((len(present), shares.shape[1]), np.nan, np.float32)
                told[present] = shares[own]
                scores = sigmoid(plain.log_odds).astype(np.float32)
                yield plain._replace(scores=scores, known=known, shares=told)

    def describe(self, reading: Reading) -> Described:
        """Work out the features of a window's pairs."""
        evidence, layout = self.evidence, self.evidence.layout
        hashes = wording.question_hashes(reading.pairs, evidence.summary.format)
        known, implied, families = evidence.chains.look_up(hashes)
        languages = np.array([LANGUAGES.index(language_of(p)) for p in reading.pairs], np.intp)
        words = [(wording.split(a), wording.split(b)) for a, b in reading.texts]
        overlaps, mentions = evidence.vocabulary.read(words)
        features = layout.table(reading.scores, languages, overlaps, implied)
        located = [
            space.locate(reading.vectors[encoder])
            for space, encoder in zip(evidence.spaces, evidence.summary.spaces, strict=True)
            if words
        ]
        sums = keywords.sum_odds(mentions, evidence.cases.keyword_odds[mentions.cell], len(words))
        if words:
            features[:, layout.corrections] = np.column_stack([sums, *(t for t, _ in located)])
        familiar = self._familiar[languages]
        bounded = features[:, layout.bounded]
        bounded.clip(*evidence.cases.bounds, out=bounded)
        features[~familiar, layout.length : layout.chains] = np.nan
        places = np.hstack([np.empty((len(words), 0), np.float32), *(p for _, p in located)])
        findings = reading.plain.findings[reading.present]
        return Described(hashes, known, implied, families, familiar, findings, features, places)

    def graph(self, pairs: Described) -> Graph:
        """Return the graph of distinct pairs that the evidence has no label for."""
        evidence, count = self.evidence, len(pairs.known)
        unknown = np.full(count, UNKNOWN, np.int8)
        expected, triangles = np.zeros(count), []
        if count > 1:  # These concern only factors between new pairs.
            first = Graph(pairs.features[:, evidence.layout.first], unknown)
            expected = np.tanh(unary_log_odds(first, self._first) / 2)
            triangles = evidence.chains.triangles(pairs.families, pairs.implied)
        variables, column = np.flatnonzero(pairs.familiar), 0
        found, kinds = [], len(evidence.spaces)
        for kind, space in enumerate(evidence.spaces):
            places = pairs.places[variables, column : (column := column + space.places.shape[1])]
            known, new = links.of_new_pairs(places, space.evidence, self._settings.neighbours)
            found.append((variables[known.first], count + 2 + known.second, known.cosines, kind))
            found.append((variables[new.first], variables[new.second], new.cosines, kinds + kind))
        return Graph(
            pairs.features,
            np.concatenate([unknown, self._labels]),
            kinds=2 * kinds,
            expected=np.concatenate([expected, self._expected]),
            triangles=triangles,
            triangle_weight=self._triangle_weight,
            **links.as_arguments(found),
        )

    def decide(self, pairs: Described, *, explain: bool = False) -> tuple[Floats, Floats]:
        """Return the pairs' log-odds and, if asked, each factor's share of them."""
        scores = np.where(pairs.known == 1, np.inf, -np.inf)
        shares = np.zeros((len(scores), explain * len(self.factors)))
        unknown = np.flatnonzero(pairs.known == UNKNOWN)
        if not len(unknown):
            return scores, shares
        # A repeated pair must not vote for itself, and the rows' order must not break ties.
        copies, findings = unknown, pairs.findings[unknown]
        if len(scores) > 1:
            _, firsts, copies = np.unique(pairs.hashes[unknown], True, True, axis=0)
            pairs = Described._make(array[unknown[firsts]] for array in pairs)
        graph = self.graph(pairs)
        found = infer(graph, self.parameters, self._schedule, explain=explain)
        scores[unknown] = corrected(found.log_odds[copies], findings, self.conflicts)
        shares[unknown, -1:] = (scores[unknown] - found.log_odds[copies])[:, None]
        for column, own in zip(self._columns, found.shares.T, strict=False):
            shares[unknown, column] += own[copies]
        return scores, shares


def join(parts: Sequence[Described]) -> Described:
    """Return the pairs of several windows as one."""
    return (
        parts[0] if len(parts) == 1 else Described(*map(np.concatenate, zip(*parts, strict=True)))
    )
