"""``qm-eval``: how well a model does on labelled pairs."""

import json
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from qmkit.atomic import whole_file
from qmkit.commands import gml, shell
from qmkit.commands.model import open_model
from qmkit.commands.shell import log
from qmkit.errors import InputError
from qmkit.evaluation.report import render
from qmkit.evaluation.results import as_json, as_table, judge
from qmkit.evaluation.sample import collect
from qmkit.files.pairs import open_pairs
from qmkit.gml.options import GmlOptions


@shell.grouped(request=gml.Request, options=gml.tuning)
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
    request.check(options, pairs, *outputs)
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
        with shell.progress_bar(len(file), results_on_screen=False) as advance:
            sample = collect(matcher, file, advance)
        results = judge(sample, threshold, precision)
        for note in results.notes:
            log.info("%s", note)
        # The figures come first, so that a disk too full for the report does not cost them.
        text = json.dumps(as_json(results), allow_nan=False) if in_json else as_table(results)
        print(text, flush=True)
        if page:
            source = "standard input" if str(pairs) == "-" else pairs.name
            name = f"{shell.choose_model(model)} ({matcher.manifest.source.name})"
            name += " with GML" if matcher.refiner else ""
            page.write(render(results, source=source, model=name).encode())
    if report:
        log.info("wrote %s", report)


def main() -> None:
    """Run the command."""
    shell.run(evaluate)
