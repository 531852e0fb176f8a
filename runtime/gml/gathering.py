"""From labelled pairs to evidence."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from qmkit.errors import InputError
from qmkit.gml import keywords, learning, wording
from qmkit.gml.chains import Chains
from qmkit.gml.evidence import Cases, Evidence, Summary
from qmkit.gml.factors import Layout
from qmkit.gml.labelled import Labelled
from qmkit.gml.lengths import length_steps
from qmkit.gml.options import Settings
from qmkit.gml.panel import Panel
from qmkit.gml.space import Space
from qmkit.model import conflict_weights
from qmkit.model.conflict_weights import Findings
from qmkit.model.fitting import MIN_OF_EACH_LABEL, ReversedLabelsError, fit_curve, has_enough
from qmkit.model.manifest import FORMAT
from qmkit.progress import Advance
from qmkit.scoring.batches import pair_windows
from qmkit.scoring.nearest import Vectors
from qmkit.scoring.scorer import Pair
from qmkit.text.language import LANGUAGES, language_of

MAX_CASES = 30_000
"""Of more pairs, a sample of this size is encoded. The rest serve the chains."""
_OUTLIERS = 0.005

_log = logging.getLogger("qmkit")


def gather(
    panel: Panel, labelled: Sequence[Labelled], settings: Settings, advance: Advance | None = None
) -> Evidence:
    """Encode labelled pairs and work out their features. ``advance`` counts the pairs done."""
    distinct, hashes = _distinct(labelled)
    labels = np.array([each.label for each in distinct])
    chains, implied = Chains.build(hashes, labels)
    languages = np.array([LANGUAGES.index(language_of(each.pair)) for each in distinct])
    chosen = _choose(panel, distinct, labels, languages, settings)
    pairs = [each.pair for each in compress(distinct, chosen)]
    labels, languages = labels[chosen], languages[chosen]
    if advance:
        advance(len(labelled) - len(pairs))
    texts, findings, scores, vectors = _encode(panel, pairs, advance)
    spaces = tuple(encoder for encoder, own in enumerate(vectors) if own.size)
    if pairs and len(spaces) < len(vectors):
        _log.info("a cross-encoder's folder has no pair vectors; export it again for neighbours")
    if pairs:
        _refuse_reversed(scores[0], labels)

    words = [(wording.split(a), wording.split(b)) for a, b in texts]
    vocabulary = keywords.Vocabulary.build(words, lambda some: panel.embed_words(some, spaces))
    overlaps, mentions = vocabulary.read(words, own=True)
    layout = Layout(len(vectors), spaces)
    features = layout.table(scores, languages, overlaps, implied[chosen])
    _bound(features, layout)
    first = learning.first_estimate(layout, features, length_steps(texts), labels, settings)
    features[:, layout.length], expected = first.length_effects, first.probabilities
    odds, sums = keywords.learn_odds(mentions, vocabulary.cells, labels, expected)
    built = [Space.build(vectors[encoder], labels - expected) for encoder in spaces]
    features[:, layout.corrections] = np.column_stack([sums, *(trend for _, trend in built)])
    bounds = _bound(features, layout)
    cases = Cases(
        labels.astype(np.int8),
        features.astype(np.float32),
        bounds,
        first.parameters.table,
        np.array(first.worths),
        2 * expected - 1,
        odds,
    )
    learned = tuple(LANGUAGES[language] for language in np.unique(languages))
    prior = panel.models[0].manifest.calibration.conflicts
    conflicts = conflict_weights.learn(expected, findings, labels, prior)
    sizes = len(distinct), len(pairs)
    summary = Summary(FORMAT, settings, len(vectors), spaces, learned, *sizes, conflicts)
    return Evidence(summary, chains, vocabulary, [space for space, _ in built], cases)


def _distinct(labelled: Sequence[Labelled]) -> tuple[list[Labelled], NDArray[np.int64]]:
    """Keep one of each pair, with its commoner label, in the order of their hashes."""
    copies: defaultdict[tuple[int, ...], list[Labelled]] = defaultdict(list)
    hashes = wording.question_hashes(each.pair for each in labelled)
    for key, each in zip(map(tuple, hashes.tolist()), labelled, strict=True):
        copies[key].append(each)
    kept, disputed = {}, 0
    for key in sorted(copies):
        votes = Counter(each.label for each in copies[key])
        disputed += len(votes) > 1
        if votes[True] != votes[False]:
            winners = [each for each in copies[key] if each.label == (votes[True] > votes[False])]
            kept[key] = min(winners)
    if disputed:
        _log.info(
            f"{disputed:,} pairs of the evidence have both labels; the commoner one counts, "
            "and a tie is left out"
        )
    if not kept:
        raise InputError("every pair of the evidence is labelled both 0 and 1; correct the labels")
    return list(kept.values()), np.array(list(kept), np.int64)


def _choose(
    panel: Panel,
    distinct: list[Labelled],
    labels: NDArray[np.bool_],
    languages: NDArray[np.intp],
    settings: Settings,
) -> NDArray[np.bool_]:
    """Return which pairs to learn from."""
    chosen = np.array([each.typical for each in distinct])
    foreign = np.array([panel.models[0].is_foreign(each.pair) for each in distinct])
    chosen &= ~foreign
    if foreign.any():
        _log.info(f"{foreign.sum():,} pairs of the evidence are outside the model's languages")
    if not settings.fit_on_trained:
        trained = panel.was_trained_on([each.pair for each in distinct])
        chosen &= ~trained
        if trained.any():
            _log.info(
                f"{trained.sum():,} pairs of the evidence were trained on, which makes a model too "
                "sure of them; they only keep their labels and join chains"
            )
    sample = np.random.default_rng(0).permutation(np.flatnonzero(chosen))
    chosen[sample[MAX_CASES:]] = False
    for language in range(len(LANGUAGES)):
        if not has_enough(labels[chosen & (languages == language)]):
            chosen[languages == language] = False
    if not chosen.any():
        _log.info(
            f"learning from evidence takes {MIN_OF_EACH_LABEL} new matches and as many non-matches "
            "in one language; with fewer, pairs only keep their labels and join chains"
        )
    return chosen


def _refuse_reversed(scores: NDArray[np.float32], labels: NDArray[np.bool_]) -> None:
    try:
        fit_curve(scores, labels, "cross")
    except ReversedLabelsError as error:
        raise InputError(
            f"in the evidence, {error}, and the pairs be a fair sample, not just the model's errors"
        ) from error


def _encode(
    panel: Panel, pairs: list[Pair], advance: Advance | None
) -> tuple[list[Pair], Findings, list[NDArray[np.float32]], list[Vectors]]:
    """Return the pairs as read, their conflicts, and each encoder's scores and pair vectors."""
    readings = []
    for reading in panel.read(pair_windows(pairs) if pairs else [[]]):
        readings.append(reading)
        if advance:
            advance(len(reading.pairs))
    scores = zip(*(reading.scores for reading in readings), strict=True)
    vectors = zip(*(reading.vectors for reading in readings), strict=True)
    texts = [pair for reading in readings for pair in reading.texts]
    findings = np.concatenate([reading.plain.findings for reading in readings])
    return texts, findings, list(map(np.concatenate, scores)), list(map(np.concatenate, vectors))


def _bound(features: NDArray[np.float64], layout: Layout) -> NDArray[np.float64]:
    """Pull in the outliers, and return the bounds. A line fitted within them ends there."""
    columns = features[:, layout.bounded]
    if not len(columns):
        return np.zeros((2, columns.shape[1]))
    bounds: NDArray[np.float64] = np.quantile(columns, [_OUTLIERS, 1 - _OUTLIERS], axis=0)
    columns.clip(*bounds, out=columns)
    return bounds
