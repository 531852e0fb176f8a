"""What ``Index.evaluate`` found, for people."""

from collections.abc import Iterator
from typing import Any

from qmkit.scoring.estimates import Estimate, Figures, as_lines

_TITLES = {
    "first_hit": "first hit right",
    "recall_at_k": "right in the top {top_k}",
    "recall": "answered rightly",
    "wrong_answers": "answered wrongly",
    "false_answers": "answered with its entry withheld",
    "uncovered_answered": "answered though it has no entry",
    "recall_with_suggestions": "answered rightly or suggested",
    "uncovered_suggested": "given suggestions though it has no entry",
}


def notes(figures: dict[str, Any]) -> Iterator[str]:
    """Say how the labels were understood, and what was left out."""
    if figures["column"]:
        yield f"the labels are cells of the FAQ's column {figures['column']!r}"
    if figures["not_in_faq"]:
        yield f"{figures['not_in_faq']:,} of the labels are not in the FAQ, and count as none"
    if figures["unread"]:
        yield f"{figures['unread']:,} of the queries were empty or foreign, and are left out"


def titles(figures: dict[str, Any]) -> dict[str, str]:
    """Return what each share is called."""
    return {name: title.format(**figures) for name, title in _TITLES.items()}


def estimates(figures: dict[str, Any]) -> Figures:
    """Return each share with its interval."""
    return {
        name: (ends := figures["intervals"][name]) and Estimate(figures[name], *ends)
        for name in _TITLES
    }


def as_table(figures: dict[str, Any]) -> str:
    """Return the figures as a few aligned lines."""
    lines = [
        f"queries    {figures['queries']:,} ({figures['covered']:,} with an entry)",
        f"threshold  {figures['threshold']}",
        "",
        *as_lines(estimates(figures), titles(figures)),
    ]
    return "\n".join(lines)
