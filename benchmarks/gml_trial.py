"""GML and its three baselines, on one model, one set of evidence and one set of test pairs."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from qmkit.gml.gathering import gather
from qmkit.gml.labelled import Labelled
from qmkit.gml.learning import choose_threshold, evidence_graph, learn_weights
from qmkit.gml.options import Settings
from qmkit.gml.panel import Panel
from qmkit.gml.refiner import Refiner, join
from qmkit.gml_native import UNKNOWN, Graph
from qmkit.model.calibration import sigmoid
from qmkit.model.conflict_weights import corrected, weights_of
from qmkit.model.fitting import refit
from qmkit.scoring.batches import pair_windows
from qmkit.scoring.metrics import Confusion, auc
from qmkit.scoring.model import Model
from qmkit.scoring.scorer import Outputs, Pair, compare_all
from qmkit.text.comparison import SAME


class Remembering(Model):
    """A model that encodes a pair once, however many trials read it."""

    def run(
        self,
        windows: Iterable[Sequence[Pair]],
        *,
        pair_vectors: bool = True,
        any_language: bool = False,
    ) -> Iterator[Outputs]:
        """Yield what the model would, always with vectors, as a later trial may need them."""
        memory = vars(self).setdefault("memory", {}).setdefault(any_language, {})
        for window in windows:
            new = [pair for pair in dict.fromkeys(window) if pair not in memory]
            [found] = super().run([new], any_language=any_language)
            vectors = iter(found.vectors)
            for pair, raw in zip(new, found.raw, strict=True):
                memory[pair] = raw, None if np.isnan(raw) else next(vectors)
            known = [memory[pair] for pair in window]
            present = [own for _, own in known if own is not None]
            raws = np.array([raw for raw, _ in known], np.float32)
            yield Outputs(raws, np.array(present) if present else found.vectors, 0, 0)


class Figures(NamedTuple):
    """In points."""

    accuracy: float
    f1: float
    auc: float


class Trial:
    """Test pairs that are in the evidence, or were trained on, are left out for every method."""

    def __init__(self, models: list[Model], evidence: list[Labelled], test: list[Labelled]) -> None:
        self.panel, self._evidence = Panel(models), evidence
        self.refiner = self.build(Settings())
        pairs = [each.pair for each in test]
        new = ~self.refiner.is_evidence(pairs) & ~self.panel.was_trained_on(pairs)
        self.pairs = list(compress(pairs, new))
        self.labels = np.array([each.label for each in test])[new]

    def build(self, settings: Settings, *, gather_anew: bool = True) -> Refiner:
        """Return a refiner with other settings."""
        panel = self.panel
        evidence = gather(panel, self._evidence, settings) if gather_anew else self.refiner.evidence
        weights = learn_weights(evidence, settings, panel.models[0].manifest.calibration)
        return Refiner(panel, evidence, weights, settings)

    def gml(self, refiner: Refiner | None = None) -> Figures:
        """Score the test pairs as one file."""
        refiner = refiner or self.refiner
        scored = refiner.stream(pair_windows(self.pairs), explain=False)
        return self._judge(np.concatenate([each.scores for each in scored]), refiner.threshold)

    def as_exported(self) -> Figures:
        """Return the figures of whichever encoder is the most accurate alone."""
        return max(self._judge(m.score(self.pairs), m.threshold) for m in self.panel.models)

    def recalibrated(self) -> Figures:
        """Return the same after ``qm-export --calibrate`` on the evidence not trained on."""
        trained = self.panel.was_trained_on([each.pair for each in self._evidence])
        pairs, labels, _ = zip(*compress(self._evidence, ~trained), strict=True)
        found = []
        for model in self.panel.models:
            prior, kind = model.manifest.calibration, model.manifest.kind
            texts, findings, _ = compare_all(model.tokenizer, pairs)
            raw = model.score(texts, raw=True)
            fitted = refit(prior, raw, texts, np.array(labels), kind, None, findings=findings)
            texts, findings, overlaps = compare_all(model.tokenizer, self.pairs)
            log_odds = fitted.of_pairs(model.score(texts, raw=True), texts, overlaps)
            scores = sigmoid(corrected(log_odds, findings, fitted.conflicts))
            found.append(self._judge(scores, fitted.threshold))
        return max(found)

    def vote_and_regression(self) -> tuple[Figures, Figures]:
        """Return the figures of the nearest evidence's vote, and of a logistic regression."""
        refiner = self.refiner
        described = join(list(map(refiner.describe, self.panel.read(pair_windows(self.pairs)))))
        described.familiar[:] = True
        known, new = (
            evidence_graph(refiner.evidence, Settings().neighbours),
            refiner.graph(described),
        )
        (votes, table), (new_votes, new_table) = _flat(known), _flat(new)
        # An absent feature is 0 if it is a similarity or a chain, and otherwise average.
        layout, filler = refiner.evidence.layout, np.zeros(table.shape[1])
        filler[layout.bounded] = table[:, layout.bounded].mean(axis=0)
        table, new_table = (np.where(np.isnan(t), filler, t) for t in (table, new_table))
        labels = known.labels == 1
        regression = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        regression.fit(table, labels)
        table[:, layout.length] = 0  # As for new pairs. The intercept then takes its place.
        shift = LogisticRegression().fit(regression.decision_function(table)[:, None], labels)
        predicted = [
            shift.predict_proba(regression.decision_function(t)[:, None])[:, 1]
            for t in (table, new_table)
        ]
        plain = sigmoid(table[:, : layout.length].sum(axis=1))
        calibration = self.panel.models[0].manifest.calibration
        # The conflicts have their effect after GML, so they have the same after its baselines.
        kept, same = weights_of(described.findings, refiner.conflicts), described.findings == SAME
        return tuple(
            self._judge(
                np.where(same, 1, kept * new), choose_threshold(plain, own, labels, calibration)
            )
            for own, new in ((votes, new_votes), predicted)
        )

    def _judge(self, scores: NDArray[np.floating], threshold: float) -> Figures:
        confusion = Confusion()
        confusion.add(self.labels, scores >= threshold)
        right = (scores >= threshold) == self.labels
        f1 = 2 * confusion.found / (confusion.predicted + confusion.matches)
        return Figures(100 * right.mean(), 100 * f1, 100 * auc(scores, self.labels))


def _flat(graph: Graph) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return each subject's vote, and its features with the links to evidence summed by kind."""
    count = len(graph.features)
    to_evidence = graph.labels[graph.links[:, 1]] != UNKNOWN
    (own, other), cosines = graph.links[to_evidence].T, graph.link_features[to_evidence]
    kinds, weights = graph.link_kinds[to_evidence], np.maximum(cosines, 1e-3)
    votes = np.bincount(own, weights * graph.labels[other], count) / np.bincount(
        own, weights, count
    )
    surprise = 2 * graph.labels[other] - 1 - graph.expected[other]
    sums = [
        np.bincount(own, (kinds == kind) * surprise * factor, count)
        for kind in np.unique(kinds)
        for factor in (1, cosines)
    ]
    return votes, np.column_stack([graph.features, *sums])
