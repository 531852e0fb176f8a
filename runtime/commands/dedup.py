"""``qm-dedup``: every row of a file, with the group of those that ask the same."""

import math
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from qmkit.commands import shell
from qmkit.commands.destination import Destination, destination
from qmkit.commands.faq import RetrieverOption, load_retriever
from qmkit.commands.model import announce, load_model
from qmkit.commands.shell import log
from qmkit.dedup.duplicates import group_rows
from qmkit.dedup.rows import read_earlier, read_rows
from qmkit.errors import InputError
from qmkit.files import output as tables
from qmkit.files.asked import open_questions
from qmkit.files.columns import look_up
from qmkit.progress import progress_bar
from qmkit.search.models import Models


@shell.grouped(to=destination)
def dedup(
    questions: Annotated[
        Path, typer.Argument(help="A table or a list of questions; - is standard input.")
    ],
    model: shell.ModelOption = None,
    *,
    to: Destination,
    threshold: Annotated[
        float | None,
        shell.threshold_option("The lowest mean score between groups that join.", "by the size"),
    ] = None,
    within: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Group only rows with one value here.")
    ] = None,
    against: Annotated[
        list[Path] | None,
        typer.Option(metavar="DONE", help="An earlier output, whose groups rows may join."),
    ] = None,
    retriever: RetrieverOption = None,
    columns: Annotated[
        str | None, typer.Option(metavar="QUESTION", help="The column, by name or number from 1.")
    ] = None,
    encoding: shell.EncodingOption = None,
    sheet: shell.SheetOption = None,
    device: shell.DeviceOption = "auto",
    threads: shell.ThreadsOption = None,
) -> None:
    """Add to every question its group, whether it represents that (0 or 1), and its score."""
    shell.refuse_overwrite(to.path, questions, *against or ())
    if [str(path) for path in (questions, *(against or ()))].count("-") > 1:
        raise InputError("standard input can be the questions or an earlier output, not both")
    with (
        open_questions(questions, columns, encoding, sheet, others=[within]) as file,
        tables.open_output(to.path) as stream,
    ):
        new = read_rows(file, within)
        if within is not None:  # An earlier output may order its columns otherwise.
            within = file.names[look_up(within, file.names)]
        earlier = read_earlier(against or (), file.names[file.chosen[0]], within)
        tables.check_fits(to.kind, len(file), file.longest_cell)
        matcher = load_model(model, device, threads, [to.path])
        log.info("%s", file.describe())
        models = Models(matcher, load_retriever(retriever, matcher))
        found = group_rows(models, new, earlier, threshold, progress_bar)
        announce(model, matcher, found.threshold)
        stands = (found.representative == np.arange(len(file))).astype(int)
        scores = (None if math.isnan(own) else tables.Score(own) for own in found.score.tolist())
        added = zip(found.group.tolist(), stands.tolist(), scores, strict=True)
        rows = ([*cells, *own] for (cells, _), own in zip(file, added, strict=True))
        header = tables.result_header(file.names, ["group", "representative", "score"])
        tables.write_table(stream, to.kind, header, rows, [*file.types, int, int, float])
    _, sizes = np.unique(found.group[found.representative >= 0], return_counts=True)
    if against:
        log.info(f"{(found.representative < 0).sum():,} of the rows joined earlier groups")
    made = "new groups" if against else "groups"
    log.info(f"{len(sizes):,} {made}, of which {(sizes > 1).sum():,} have several rows")
    if found.foreign:
        log.info(
            f"{found.foreign:,} of the questions are outside the model's languages, "
            "and were grouped only with their copies"
        )
    if found.cut:
        log.info(f"{found.cut:,} of the questions were cut to the model's length")


def main() -> None:
    """Run the command."""
    shell.run(dedup)
