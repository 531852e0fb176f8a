"""``qm-score``: a probability and a label for every pair of a file."""

import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from qmkit.commands import shell
from qmkit.commands.model import open_model
from qmkit.commands.shell import log
from qmkit.errors import InputError
from qmkit.files import output as tables
from qmkit.files.pairs import PairFile, open_pairs
from qmkit.scoring.matcher import Matcher
from qmkit.scoring.metrics import Confusion
from qmkit.scoring.rows import row_windows, score_rows, text_notes


@dataclass(slots=True)
class _Tally:
    empty: int = 0
    cut: int = 0
    confusion: Confusion = field(default_factory=Confusion)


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
) -> None:
    """Add a score (a probability) and a match (0 or 1) to every pair of questions."""
    output = None if str(output) == "-" else output
    kind = kind or tables.format_of(output)
    on_screen = output is None and sys.stdout.isatty()
    if on_screen and kind is tables.Format.XLSX:
        raise InputError("a workbook cannot be shown in a terminal; add -o scores.xlsx")
    shell.refuse_overwrite(output, pairs)
    with (
        open_pairs(pairs, columns=columns, encoding=encoding, sheet=sheet) as file,
        tables.open_output(output) as stream,
    ):
        tables.check_fits(kind, len(file), file.longest_cell)
        matcher, threshold = open_model(model, device, threads, threshold, outputs=[output])
        log.info("%s", file.describe())
        header = tables.result_header(file.names, ["raw"] * raw + ["score", "match"])
        tally = _Tally()
        with shell.progress_bar(len(file), results_on_screen=on_screen) as advance:
            rows = _scored_rows(file, matcher, threshold, raw, tally, advance)
            tables.write_table(stream, kind, header, rows)
    for note in text_notes(matcher, empty=tally.empty, cut=tally.cut):
        log.info("%s", note)
    if tally.confusion.pairs:
        log.info("%s", tally.confusion)


def _scored_rows(
    file: PairFile,
    matcher: Matcher,
    threshold: float,
    with_raw: bool,
    tally: _Tally,
    advance: Callable[[int], None],
) -> Iterator[list[Any]]:
    for rows, scored in score_rows(matcher, row_windows(file)):
        matches = scored.scores >= threshold
        empty = np.isnan(scored.scores)
        labels = np.array([-1 if row.label is None else row.label for row in rows])
        judged = (labels >= 0) & ~empty
        tally.confusion.add(labels[judged] == 1, matches[judged])
        tally.empty += int(empty.sum())
        tally.cut += scored.cut
        results = zip(scored.raw.tolist(), scored.scores.tolist(), matches.tolist(), strict=True)
        for row, (raw, value, match) in zip(rows, results, strict=True):
            added = [tables.Score(raw), tables.Score(value), int(match)][not with_raw :]
            yield row.cells + ([None] * len(added) if math.isnan(value) else added)
        advance(len(rows))


def main() -> None:
    """Run the command."""
    shell.run(score)
