"""What an evaluation found, for people and for programs."""

from dataclasses import asdict, dataclass
from typing import Any

from qmkit.evaluation.sample import Sample
from qmkit.scoring.estimates import (
    Estimate,
    Figures,
    area_under_roc,
    as_lines,
    as_plain,
    at_threshold,
    share,
)
from qmkit.scoring.metrics import Confusion
from qmkit.scoring.threshold import UnreachablePrecisionError, fit_threshold, threshold_text

TITLES = {
    "accuracy": "accuracy",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "auc": "AUC",
}
_USUAL_PRECISIONS = 0.9, 0.95, 0.99


@dataclass(frozen=True, slots=True)
class Outcome:
    """What one threshold makes of the pairs."""

    threshold: float
    confusion: Confusion
    figures: Figures


@dataclass(frozen=True, slots=True)
class Target:
    """What a wanted precision takes: an outcome, or else the best precision to be had."""

    wanted: float
    verdict: str
    outcome: Outcome | None = None
    recall_cost: float | None = None
    best_precision: float | None = None

    @property
    def has_too_few_pairs(self) -> bool:
        """Whether the accepted pairs could not show this precision even if all of them matched."""
        accepted = self.outcome.confusion.predicted if self.outcome else 0
        flawless = share(accepted, accepted)
        return flawless is None or flawless.low < self.wanted


@dataclass(frozen=True, slots=True)
class Results:
    """The figures of a sample."""

    sample: Sample
    outcome: Outcome
    auc: Estimate | None
    target: Target | None

    @property
    def figures(self) -> Figures:
        """The figures at the threshold in use, and the AUC."""
        return {**self.outcome.figures, "auc": self.auc}

    @property
    def notes(self) -> list[str]:
        """What a person should know before trusting the figures."""
        notes, confusion = list(self.sample.notes), self.outcome.confusion
        if self.auc is None:
            label = int(confusion.matches > 0)
            notes.append(f"every pair is labelled {label}; some figures need both labels")
        elif self.auc.high < 0.5:
            notes.append("pairs labelled 1 score below those labelled 0; 1 must mean a match")
        if not confusion.predicted:
            notes.append("no pair reaches the threshold, so there is no precision")
        if self.target and self.target.outcome:
            notes.append(
                "the threshold for --precision was chosen on these pairs; "
                "expect less precision on new ones"
            )
        return notes


def judge(sample: Sample, threshold: float, precision: float | None) -> Results:
    """Work out the figures at a threshold and, if one is wanted, at a precision."""
    outcome = _outcome(sample, threshold)
    target = None if precision is None else _target(sample, precision, outcome.confusion)
    return Results(sample, outcome, area_under_roc(sample.scores, sample.labels), target)


def usual_targets(results: Results) -> list[Target]:
    """Return the thresholds for the precisions that are most often wanted."""
    return [_target(results.sample, each, results.outcome.confusion) for each in _USUAL_PRECISIONS]


def _outcome(sample: Sample, threshold: float) -> Outcome:
    confusion = Confusion()
    confusion.add(sample.labels, sample.scores >= threshold)
    return Outcome(threshold, confusion, at_threshold(confusion))


def _target(sample: Sample, wanted: float, now: Confusion) -> Target:
    try:
        threshold, _ = fit_threshold(sample.scores, sample.labels, wanted)
    except UnreachablePrecisionError as error:
        return Target(wanted, str(error), best_precision=error.best)
    text = threshold_text(threshold)
    outcome = _outcome(sample, float(text))
    cost = (now.found - outcome.confusion.found) / now.matches
    change = f"{'costs' if cost > 0 else 'gains'} {abs(cost):.4f} of" if cost else "costs no"
    verdict = f"for a precision of {wanted}, use --threshold {text}, which {change} recall"
    return Target(wanted, verdict, outcome, cost)


def as_json(results: Results) -> dict[str, Any]:
    """Return the results as plain values, with None for a figure that is undefined."""
    confusion, target = results.outcome.confusion, results.target
    summary = {
        "pairs": confusion.pairs,
        **as_plain(results.figures),
        "threshold": results.outcome.threshold,
        "matches": confusion.matches,
        "false_matches": confusion.false_matches,
        "missed_matches": confusion.missed,
        **asdict(results.sample.counts),
    }
    if target:
        reached = target.outcome
        summary["at_precision"] = {
            "wanted": target.wanted,
            "reached": reached is not None,
            "threshold": reached and reached.threshold,
            **as_plain(reached.figures if reached else dict.fromkeys(results.outcome.figures)),
            "recall_cost": target.recall_cost,
            "best_precision": target.best_precision,
        }
    return summary


def as_table(results: Results) -> str:
    """Return the results as a few aligned lines."""
    confusion, target = results.outcome.confusion, results.target
    lines = [
        f"pairs      {confusion.pairs:,} ({confusion.matches:,} labelled as matches)",
        f"threshold  {threshold_text(results.outcome.threshold)}",
        "",
        *as_lines(results.figures, TITLES),
    ]
    if target:
        lines += [
            "",
            target.verdict,
            *(as_lines(target.outcome.figures, TITLES) if target.outcome else []),
        ]
    return "\n".join(lines)
