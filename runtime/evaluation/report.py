"""The HTML reports: each is one file with no scripts, which fetches nothing."""

import re
from importlib.resources import files
from typing import Any

import jinja2

from qmkit.evaluation import plots, search
from qmkit.evaluation.faq import FaqResults
from qmkit.evaluation.results import TITLES, Results, usual_targets
from qmkit.progress import Progress, no_progress
from qmkit.scoring.threshold import threshold_text
from qmkit.text.language import is_chinese, language_of

_LONGEST_TEXT = 300
# Controls, the marks that reorder text, and the surrogates of a file name that is not UTF-8.
_UNRULY = re.compile(
    "[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


def _shown(text: str, longest: int = _LONGEST_TEXT) -> str:
    """Return a user's text shortened, with the characters that would act spelled out."""
    if len(text) > longest:
        text = text[:longest] + "…"
    return _UNRULY.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def _page(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: (files(__package__) / name).read_text("utf-8")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(shown=_shown, threshold=threshold_text, language=language_of)
    environment.tests.update(chinese=is_chinese)
    return environment.get_template(template).render(values)


def render(results: Results, *, source: str, model: str) -> str:
    """Return the page for the results of ``model`` on the file ``source``."""
    sample, confusion = results.sample, results.outcome.confusion
    scores, labels = sample.scores, sample.labels
    cut = scores.dtype.type(results.outcome.threshold)  # Scores meet it in their own precision.
    return _page(
        "pairs.html",
        source=source,
        model=model,
        notes=results.notes,
        results=results,
        usual=usual_targets(results),
        confusion=confusion,
        titles=TITLES,
        others=plots.histogram(scores[~labels]),
        matches=plots.histogram(scores[labels]),
        curve=plots.precision_recall(scores, labels),
        groups=plots.calibration(scores, labels),
        false_matches=[case for case in sample.highest_others if case.score >= cut],
        missed_matches=[case for case in sample.lowest_matches if case.score < cut],
    )


def render_faq(
    results: FaqResults, *, source: str, faq: str, model: str, progress: Progress = no_progress
) -> str:
    """Return the page for the queries in the file ``source``, searched in the file ``faq``."""
    figures = results.figures
    return _page(
        "faq.html",
        source=source,
        model=model,
        notes=list(search.notes(figures)),
        faq=faq,
        index=results.index,
        counts=figures,
        figures=search.estimates(figures),
        titles=search.titles(figures),
        failures=results.failures(),
        confusions=results.confusions(),
        duplicates=results.duplicates(progress),
        curves=results.curves(),
        choices=list(results.choices()),
    )
