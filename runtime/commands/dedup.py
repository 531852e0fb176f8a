"""``qm-dedup``: every row of a file, with the group of those that ask the same."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from qmkit.commands import shell
from qmkit.commands.destination import Destination, destination
from qmkit.commands.faq import RetrieverOption, load_retriever
from qmkit.commands.model import announce, load_model
from qmkit.commands.shell import log
from qmkit.errors import InputError
from qmkit.files import output as tables
from qmkit.files.asked import open_questions
from qmkit.progress import progress_bar
from qmkit.search.duplicates import deduplicate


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
    retriever: RetrieverOption = None,
    columns: Annotated[
        str | None, typer.Option(metavar="QUESTION", help="The column, by name or number from 1.")
    ] = None,
    encoding: shell.EncodingOption = None,
    sheet: shell.SheetOption = None,
    device: shell.DeviceOption = "auto",
    threads: shell.ThreadsOption = None,
) -> None:
    """Add to every question its group, and whether it is the group's representative (0 or 1)."""
    shell.refuse_overwrite(to.path, questions)
    with (
        open_questions(questions, columns, encoding, sheet) as file,
        tables.open_output(to.path) as stream,
    ):
        if len(file.chosen) > 1:
            raise InputError("--columns takes one column here, that of the questions")
        tables.check_fits(to.kind, len(file), file.longest_cell)
        matcher = load_model(model, device, threads, [to.path])
        log.info("%s", file.describe())
        found = deduplicate(
            matcher,
            (question for _, question in file),
            retriever=load_retriever(retriever, matcher),
            threshold=threshold,
            progress=progress_bar,
        )
        announce(model, matcher, found.threshold)
        stands = (found.representative == np.arange(len(file))).astype(int)
        added = zip(found.group.tolist(), stands.tolist(), strict=True)
        rows = ([*cells, *own] for (cells, _), own in zip(file, added, strict=True))
        header = tables.result_header(file.names, ["group", "representative"])
        tables.write_table(stream, to.kind, header, rows, [*file.types, int, int])
    sizes = np.bincount(found.group, minlength=1)[1:]
    log.info(f"{len(sizes):,} groups, of which {(sizes > 1).sum():,} have several rows")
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
