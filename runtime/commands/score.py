"""``qm-score``: a probability and a label for every pair of a file."""

import math
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from qmkit.commands import gml, shell
from qmkit.commands.destination import Destination, destination
from qmkit.commands.model import announce, load_model, open_model
from qmkit.commands.shell import log
from qmkit.errors import InputError
from qmkit.files import output as tables
from qmkit.files.folder import PairFolder, files_under
from qmkit.files.pairs import PairFile, PairRow, open_pairs
from qmkit.gml.options import GmlOptions
from qmkit.model.conflict_weights import describe
from qmkit.progress import Advance, progress_bar
from qmkit.scoring.cluster import connect
from qmkit.scoring.metrics import Confusion
from qmkit.scoring.rows import row_windows, score_rows, text_notes
from qmkit.scoring.scorer import Scored


@dataclass(slots=True)
class _Tally:
    empty: int = 0
    foreign: int = 0
    cut: int = 0
    known: int = 0
    confusion: Confusion = field(default_factory=Confusion)


@shell.grouped(to=destination, request=gml.Request, options=gml.tuning)
def score(
    pairs: Annotated[
        Path,
        typer.Argument(
            help="TSV, CSV, JSON, JSON Lines, xlsx or Parquet, or a folder of them; "
            "- is standard input."
        ),
    ],
    model: shell.ModelOption = None,
    *,
    to: Destination,
    threshold: shell.ThresholdOption = None,
    raw: Annotated[
        bool, typer.Option("--raw", help="Add a column with the cosine or the log-odds.")
    ] = False,
    columns: shell.ColumnsOption = None,
    encoding: shell.EncodingOption = None,
    sheet: shell.SheetOption = None,
    device: shell.DeviceOption = "auto",
    threads: shell.ThreadsOption = None,
    ray: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Score on a Ray cluster: HOST:PORT, auto or local."),
    ] = None,
    request: gml.Request,
    explain: Annotated[
        bool, typer.Option("--explain", help="Name each pair's conflicts, and add GML's factors.")
    ] = False,
    options: GmlOptions,
) -> None:
    """Add a score (a probability) and a match (0 or 1) to every pair of questions."""
    shell.refuse_overwrite(to.path, pairs)
    request.check(options, pairs, to.path)
    if ray is not None and (request.gml or request.evidence):
        raise InputError("GML does not run on a cluster; leave out --ray, or --gml and --evidence")
    opener = partial(open_pairs, columns=columns, encoding=encoding, sheet=sheet)
    with ExitStack() as stack:
        file: PairFile | PairFolder
        if str(pairs) != "-" and pairs.is_dir():
            if to.path and to.path.resolve().is_relative_to(pairs.resolve()):
                raise InputError(f"the output would join the input {pairs}; write outside it")
            shell.refuse_overwrite(to.path, *files_under(pairs))
            file = PairFolder(pairs, opener)
        else:
            file = stack.enter_context(opener(pairs))
        stream = stack.enter_context(tables.open_output(to.path))
        tables.check_fits(to.kind, len(file), file.longest_cell)
        if ray is None:
            matcher, threshold = open_model(
                model,
                device,
                threads,
                threshold,
                outputs=[to.path],
                request=request,
                options=options,
            )
            results = score_rows(matcher, row_windows(file), raw=raw, explain=explain)
        else:
            matcher = load_model(model, "cpu", 1, [to.path])
            cluster = stack.enter_context(connect(ray, device, threads))
            threshold = matcher.threshold if threshold is None else threshold
            announce(model, matcher, threshold, device=str(cluster))
            sent = ([row.pair for row in window] for window in row_windows(file))
            # The cluster reads the file to its end before the rows are read again.
            both = zip(cluster.stream(matcher, sent, raw=raw), row_windows(file), strict=True)
            results = ((rows, scored) for scored, rows in both)
        log.info("%s", file.describe())
        added: dict[str, type] = (
            {"raw": float, "score": float, "match": int} if raw else {"score": float, "match": int}
        )
        if explain and matcher.refiner:
            added |= {"gml_known": int} | {f"gml_{name}": float for name in matcher.refiner.factors}
        if explain:
            added["conflict"] = str
        header = tables.result_header(file.names, list(added))
        tally = _Tally()
        with progress_bar(len(file), "Scoring", hidden=to.on_screen) as advance:
            rows = _scored_rows(results, threshold, explain, tally, advance)
            tables.write_table(stream, to.kind, header, rows, [*file.types, *added.values()])
    for note in text_notes(matcher, empty=tally.empty, foreign=tally.foreign, cut=tally.cut):
        log.info("%s", note)
    if tally.known:
        log.info(f"{tally.known:,} of the pairs are in the evidence, and keep their labels")
    if tally.confusion.pairs:
        log.info("%s", tally.confusion)


def _scored_rows(
    results: Iterable[tuple[list[PairRow], Scored]],
    threshold: float,
    explain: bool,
    tally: _Tally,
    advance: Advance,
) -> Iterator[list[Any]]:
    for rows, scored in results:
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
        values = zip(rows, scored.scores.tolist(), matches.tolist(), strict=True)
        for at, (row, value, match) in enumerate(values):
            added: list[Any] = [tables.Score(value), int(match)]
            if scored.raw is not None:
                added.insert(0, tables.Score(float(scored.raw[at])))
            if explain:
                if scored.shares is not None:
                    added += [int(known[at]), *map(tables.Score, scored.shares[at].tolist())]
                added.append(describe(int(scored.findings[at])))
            yield row.cells + ([None] * len(added) if math.isnan(value) else added)
        advance(len(rows))


def main() -> None:
    """Run the command."""
    shell.run(score)
