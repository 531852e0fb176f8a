"""``qm-score``: a probability and a label for every pair of a file."""

import math
import sys
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import typer

from qmkit.commands import shell
from qmkit.commands.shell import log
from qmkit.errors import InputError
from qmkit.files import output as tables
from qmkit.files.pairs import PairFile, PairRow, open_pairs
from qmkit.files.rows import as_text
from qmkit.scoring.batches import in_windows
from qmkit.scoring.matcher import Matcher, Pair
from qmkit.scoring.metrics import Confusion


@dataclass(slots=True)
class _Tally:
    empty: int = 0
    cut: int = 0
    confusion: Confusion = field(default_factory=Confusion)


def score(
    pairs: Annotated[
        Path, typer.Argument(help="TSV, CSV, JSON, JSON Lines or xlsx; - is standard input.")
    ],
    model: Annotated[
        str | None,
        typer.Option(
            "--model",
            "-m",
            help="A model folder, or 'default'.  [default: $QM_MODEL, ./qm-model, default]",
        ),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write here, not to standard output.")
    ] = None,
    kind: Annotated[
        tables.Format | None,
        typer.Option("--format", help="[default: by the output's extension, else tsv]"),
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="The lowest score of a match.  [default: the model's]")
    ] = None,
    raw: Annotated[
        bool, typer.Option("--raw", help="Add a column with the cosine or the log-odds.")
    ] = False,
    columns: shell.ColumnsOption = None,
    encoding: shell.EncodingOption = None,
    sheet: shell.SheetOption = None,
    device: Literal["auto", "cpu", "cuda"] = "auto",
    threads: Annotated[
        int | None, typer.Option(min=1, help="CPU cores to use.  [default: all allowed]")
    ] = None,
) -> None:
    """Add a score (a probability) and a match (0 or 1) to every pair of questions."""
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"--threshold is a probability from 0 to 1, not {threshold}")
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
        name = shell.choose_model(model)
        matcher = Matcher.load(name, device=device, threads=threads)
        shell.refuse_overwrite(output, *matcher.folder.iterdir())
        threshold = matcher.threshold if threshold is None else threshold
        log.info("model: %s (%s), threshold %g", name, matcher.manifest.source.name, threshold)
        log.info("device: %s", matcher.device_note)
        log.info("%s", file.describe())
        header = tables.result_header(file.names, ["raw"] * raw + ["score", "match"])
        tally = _Tally()
        with shell.progress_bar(len(file), results_on_screen=on_screen) as advance:
            rows = _scored_rows(file, matcher, threshold, raw, tally, advance)
            tables.write_table(stream, kind, header, rows)
    if tally.empty:
        log.info("%d of the rows had an empty question, and so no score", tally.empty)
    if tally.cut:
        length = matcher.manifest.text.max_length
        log.info("%d of the pairs had text cut to the model's %d tokens", tally.cut, length)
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
    waiting: deque[list[PairRow]] = deque()

    def windows() -> Iterator[list[Pair]]:
        for window in in_windows(file, lambda row: sum(map(len, map(as_text, row.cells)))):
            waiting.append(window)
            yield [row.pair for row in window]

    for scored in matcher.stream(windows()):
        rows = waiting.popleft()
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
