"""The HTML report: one file with no scripts, which fetches nothing."""

import re
from importlib.resources import files

import jinja2

from qmkit.evaluation import plots
from qmkit.evaluation.results import TITLES, Results
from qmkit.scoring.threshold import threshold_text
from qmkit.text.language import language_of

_LONGEST_TEXT = 300
# Controls, the marks that reorder text, and the surrogates of a file name that is not UTF-8.
_UNRULY = re.compile(
    "[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


def _shown(text: str) -> str:
    """Return a user's text shortened, with the characters that would act spelled out."""
    if len(text) > _LONGEST_TEXT:
        text = text[:_LONGEST_TEXT] + "…"
    return _UNRULY.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def render(results: Results, *, source: str, model: str) -> str:
    """Return the page for the results of ``model`` on the file ``source``."""
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(shown=_shown, threshold=threshold_text, language=language_of)
    template = files(__package__).joinpath("report.html").read_text("utf-8")
    sample, confusion = results.sample, results.outcome.confusion
    scores, labels = sample.scores, sample.labels
    cut = scores.dtype.type(results.outcome.threshold)  # Scores meet it in their own precision.
    return environment.from_string(template).render(
        source=source,
        model=model,
        results=results,
        confusion=confusion,
        titles=TITLES,
        others=plots.histogram(scores[~labels]),
        matches=plots.histogram(scores[labels]),
        curve=plots.precision_recall(scores, labels),
        groups=plots.calibration(scores, labels),
        false_matches=[case for case in sample.highest_others if case.score >= cut],
        missed_matches=[case for case in sample.lowest_matches if case.score < cut],
    )
