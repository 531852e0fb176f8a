"""``qm-eval``: how well a model does on labelled pairs."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import typer
from msgspec.structs import replace

from qmkit.atomic import whole_file
from qmkit.commands import faq as faqs
from qmkit.commands import gml, shell
from qmkit.commands.model import announce, load_model, open_model
from qmkit.commands.shell import log
from qmkit.errors import InputError
from qmkit.evaluation import search
from qmkit.evaluation.faq import FaqResults
from qmkit.evaluation.report import render, render_faq
from qmkit.evaluation.results import as_json, as_table, judge
from qmkit.evaluation.sample import collect
from qmkit.files.asked import open_questions
from qmkit.files.pairs import open_pairs
from qmkit.gml.options import GmlOptions
from qmkit.progress import progress_bar
from qmkit.scoring.matcher import Matcher
from qmkit.search.limits import TOP_K


@shell.grouped(request=gml.Request, options=gml.tuning, reading=faqs.Reading)
def evaluate(
    pairs: shell.PairsArgument,
    model: shell.ModelOption = None,
    in_json: Annotated[
        bool, typer.Option("--json", help="Print one JSON object, not a table.")
    ] = False,
    report: Annotated[
        Path | None,
        typer.Option(metavar="F.html", help="Also write a page with plots and the worst errors."),
    ] = None,
    precision: Annotated[
        float | None,
        typer.Option(
            metavar="P", help="Also find the threshold with the most recall at this precision."
        ),
    ] = None,
    threshold: shell.ThresholdOption = None,
    columns: shell.ColumnsOption = None,
    encoding: shell.EncodingOption = None,
    sheet: shell.SheetOption = None,
    device: shell.DeviceOption = "auto",
    threads: shell.ThreadsOption = None,
    *,
    faq: Annotated[
        Path | None,
        typer.Option(
            metavar="F",
            help="Search this FAQ: PAIRS holds queries and their entries, and --top-k is 3.",
        ),
    ] = None,
    reading: faqs.Reading,
    request: gml.Request,
    options: GmlOptions,
) -> None:
    """Measure accuracy, precision, recall, F1 and AUC on labelled pairs, with 95% intervals."""
    if precision is not None and not 0 < precision <= 1:
        raise InputError(f"--precision takes a share above 0 and up to 1, not {precision}")
    if str(report) == "-":
        raise InputError("standard output is for the figures; name a file for --report")
    outputs = {None, report}
    for output in outputs:
        shell.refuse_overwrite(output, pairs, *filter(None, [faq]))
    reading.require(faq)
    # The one --top-k serves both GML and search.
    request.check(replace(options, top_k=None) if faq else options, pairs, *outputs)
    if faq:
        if precision or request.gml or request.evidence or str(faq) == str(pairs):
            raise InputError("--faq takes a file of its own, and no --precision or GML")
        source = reading.read(faq)
        with open_questions(pairs, columns, encoding, sheet) as queries:
            log.info("queries: %s", queries.describe())
            labelled, column = faqs.labelled_queries(queries, source.faq)
        with _report_file(report) as page:
            matcher = load_model(model, device, threads, outputs)
            models = reading.models(matcher)
            for output in outputs:
                shell.refuse_overwrite(output, *models.retriever.folder.rglob("*"))
            index = reading.build(source, models, threshold=threshold)
            announce(model, matcher, index.threshold, f" {index.fitted}")
            found = FaqResults(index, index.trial(labelled, column), options.top_k or TOP_K)
            figures = found.figures
            _print(search.notes(figures), figures if in_json else search.as_table(figures))
            if page:
                text = render_faq(
                    found,
                    source=_file_title(pairs),
                    faq=", ".join([_file_title(faq), *(reading.where or ())]),
                    model=_model_title(model, matcher),
                    progress=progress_bar,
                )
                page.write(text.encode())
        return
    with (
        open_pairs(pairs, columns=columns, encoding=encoding, sheet=sheet) as file,
        _report_file(report) as page,
    ):
        log.info("%s", file.describe())
        if file.columns.label is None or all(row.label is None for row in file):
            raise InputError(
                "there are no labels to judge by; add a column of 0 and 1, "
                "or name it with --columns A,B,LABEL"
            )
        matcher, threshold = open_model(
            model, device, threads, threshold, outputs=outputs, request=request, options=options
        )
        with progress_bar(len(file), "Scoring") as advance:
            sample = collect(matcher, file, advance)
        results = judge(sample, threshold, precision)
        _print(results.notes, as_json(results) if in_json else as_table(results))
        if page:
            text = render(results, source=_file_title(pairs), model=_model_title(model, matcher))
            page.write(text.encode())


@contextmanager
def _report_file(report: Path | None) -> Iterator[BinaryIO | None]:
    """Yield the stream of the report, if one is wanted. It appears if the block succeeds."""
    if report is None:
        yield None
        return
    with whole_file(report) as page:
        yield page
    log.info("wrote %s", report)


def _print(notes: Iterable[str], figures: str | dict[str, Any]) -> None:
    """Print the figures at once, so that a disk too full for the report does not cost them."""
    for note in notes:
        log.info("%s", note)
    print(figures if isinstance(figures, str) else json.dumps(figures, allow_nan=False), flush=True)


def _file_title(path: Path) -> str:
    return "standard input" if str(path) == "-" else path.name


def _model_title(named: str | None, matcher: Matcher) -> str:
    title = f"{shell.choose_model(named)} ({matcher.manifest.source.name})"
    return f"{title} with GML" if matcher.refiner else title


def main() -> None:
    """Run the command."""
    shell.run(evaluate)
