"""``qm-score``: a probability and a label for every pair of a file."""

import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from qmkit.commands import gml, shell
from qmkit.commands.model import open_model
from qmkit.commands.shell import log
from qmkit.errors import InputError
from qmkit.files import output as tables
from qmkit.files.pairs import PairFile, open_pairs
from qmkit.gml.options import GmlOptions
from qmkit.scoring.matcher import Matcher
from qmkit.scoring.metrics import Confusion
from qmkit.scoring.rows import row_windows, score_rows, text_notes


@dataclass(slots=True)
class _Tally:
    empty: int = 0
    foreign: int = 0
    cut: int = 0
    known: int = 0
    confusion: Confusion = field(default_factory=Confusion)


@shell.grouped(request=gml.Request, options=gml.tuning)
def score(
    pairs: shell.PairsArgument,
    model: shell.ModelOption = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write here, not to standard output.")
    ] = None,
    kind: Annotated[
        tables.Format | None,
        typer.Option("--format", help="[default: by the output's extension, else tsv]"),
    ] = None,
    threshold: shell.ThresholdOption = None,
    raw: Annotated[
        bool, typer.Option("--raw", help="Add a column with the cosine or the log-odds.")
    ] = False,
    columns: shell.ColumnsOption = None,
    encoding: shell.EncodingOption = None,
    sheet: shell.SheetOption = None,
    device: shell.DeviceOption = "auto",
    threads: shell.ThreadsOption = None,
    *,
    request: gml.Request,
    explain: Annotated[
        bool, typer.Option("--explain", help="GML: add each factor's share of the log-odds.")
    ] = False,
    options: GmlOptions,
) -> None:
    """Add a score (a probability) and a match (0 or 1) to every pair of questions."""
    output = None if str(output) == "-" else output
    kind = kind or tables.format_of(output)
    on_screen = output is None and sys.stdout.isatty()
    if on_screen and kind is tables.Format.XLSX:
        raise InputError("a workbook cannot be shown in a terminal; add -o scores.xlsx")
    shell.refuse_overwrite(output, pairs)
    request.check(options, pairs, output, explain=explain)
    with (
        open_pairs(pairs, columns=columns, encoding=encoding, sheet=sheet) as file,
        tables.open_output(output) as stream,
    ):
        tables.check_fits(kind, len(file), file.longest_cell)
        matcher, threshold = open_model(
            model, device, threads, threshold, outputs=[output], request=request, options=options
        )
        log.info("%s", file.describe())
        factors = ["known", *matcher.refiner.factors] if explain and matcher.refiner else []
        added = ["raw"] * raw + ["score", "match"] + [f"gml_{factor}" for factor in factors]
        header = tables.result_header(file.names, added)
        tally = _Tally()
        with shell.progress_bar(len(file), results_on_screen=on_screen) as advance:
            rows = _scored_rows(file, matcher, threshold, raw, explain, tally, advance)
            tables.write_table(stream, kind, header, rows)
    for note in text_notes(matcher, empty=tally.empty, foreign=tally.foreign, cut=tally.cut):
        log.info("%s", note)
    if tally.known:
        log.info(f"{tally.known:,} of the pairs are in the evidence, and keep their labels")
    if tally.confusion.pairs:
        log.info("%s", tally.confusion)


def _scored_rows(
    file: PairFile,
    matcher: Matcher,
    threshold: float,
    with_raw: bool,
    explain: bool,
    tally: _Tally,
    advance: Callable[[int], None],
) -> Iterator[list[Any]]:
    for rows, scored in score_rows(matcher, row_windows(file), explain=explain):
        known = np.zeros(len(rows), np.bool_) if scored.known is None else scored.known
        matches = np.where(known, scored.scores == 1, scored.scores >= threshold)
        empty = np.isnan(scored.scores)
        labels = np.array([-1 if row.label is None else row.label for row in rows])
        judged = (labels >= 0) & ~empty & ~known
        tally.confusion.add(labels[judged] == 1, matches[judged])
        tally.empty += int(empty.sum()) - scored.foreign
        tally.foreign += scored.foreign
        tally.known += int(known.sum())
        tally.cut += scored.cut
        results = zip(scored.raw.tolist(), scored.scores.tolist(), matches.tolist(), strict=True)
        for at, (row, (raw, value, match)) in enumerate(zip(rows, results, strict=True)):
            added = [tables.Score(raw), tables.Score(value), int(match)][not with_raw :]
            if explain and scored.shares is not None:
                added += [int(known[at]), *map(tables.Score, scored.shares[at].tolist())]
            yield row.cells + ([None] * len(added) if math.isnan(value) else added)
        advance(len(rows))


def main() -> None:
    """Run the command."""
    shell.run(score)
