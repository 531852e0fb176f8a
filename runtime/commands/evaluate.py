"""``qm-eval``: how well a model does on labelled pairs."""

import json
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer
from msgspec.structs import replace

from qmkit.atomic import whole_file
from qmkit.commands import faq as faqs
from qmkit.commands import gml, shell
from qmkit.commands.model import announce, load_model, open_model
from qmkit.commands.shell import log
from qmkit.errors import InputError
from qmkit.evaluation import search
from qmkit.evaluation.report import render
from qmkit.evaluation.results import as_json, as_table, judge
from qmkit.evaluation.sample import collect
from qmkit.files.asked import open_questions
from qmkit.files.pairs import open_pairs
from qmkit.gml.options import GmlOptions
from qmkit.progress import progress_bar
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
        shell.refuse_overwrite(output, pairs)
    reading.require(faq)
    # The one --top-k serves both GML and search.
    request.check(replace(options, top_k=None) if faq else options, pairs, *outputs)
    if faq:
        if report or precision or request.gml or request.evidence or str(faq) == str(pairs):
            raise InputError("--faq takes a file of its own, and no --report, --precision or GML")
        shell.refuse_overwrite(None, faq)
        source = reading.read(faq)
        with open_questions(pairs, columns, encoding, sheet) as queries:
            log.info("queries: %s", queries.describe())
            labelled, column = faqs.labelled_queries(queries, source.faq)
        matcher = load_model(model, device, threads, outputs)
        index = reading.build(source, reading.models(matcher), threshold=threshold)
        announce(model, matcher, index.threshold, f" {index.fitted}")
        figures = index.evaluate(labelled, column=column, top_k=options.top_k or TOP_K)
        for note in search.notes(figures):
            log.info("%s", note)
        print(json.dumps(figures) if in_json else search.as_table(figures), flush=True)
        return
    with (
        open_pairs(pairs, columns=columns, encoding=encoding, sheet=sheet) as file,
        whole_file(report) if report else nullcontext() as page,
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
        for note in results.notes:
            log.info("%s", note)
        # The figures come first, so that a disk too full for the report does not cost them.
        text = json.dumps(as_json(results), allow_nan=False) if in_json else as_table(results)
        print(text, flush=True)
        if page:
            title = "standard input" if str(pairs) == "-" else pairs.name
            name = f"{shell.choose_model(model)} ({matcher.manifest.source.name})"
            name += " with GML" if matcher.refiner else ""
            page.write(render(results, source=title, model=name).encode())
    if report:
        log.info("wrote %s", report)


def main() -> None:
    """Run the command."""
    shell.run(evaluate)
