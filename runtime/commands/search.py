"""``qm-search``: the entries of a FAQ that best answer each query."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

from qmkit.commands import faq as faqs
from qmkit.commands import shell
from qmkit.commands.destination import Destination, destination
from qmkit.commands.model import announce, load_model
from qmkit.commands.shell import log
from qmkit.errors import InputError
from qmkit.files import output as tables
from qmkit.files.asked import open_questions
from qmkit.files.rows import as_text
from qmkit.progress import Advance, progress_bar
from qmkit.scoring.checks import checked_text
from qmkit.search.filters import parse_where
from qmkit.search.index import Index
from qmkit.search.limits import MAX_TOP_K, TOP_K
from qmkit.search.opening import read_earlier
from qmkit.search.threshold import FALSE_ANSWERS

_ADDED = {"query": None, "rank": int, "score": float, "match": int}
_LAST = "suggest"
"""It follows the FAQ's columns, whose positions programs rely on."""


@shell.grouped(to=destination, reading=faqs.Reading)
def search(
    faq: Annotated[Path, typer.Argument(help="A table or a list of questions, or a saved index.")],
    queries: Annotated[
        Path | None, typer.Argument(help="A table or a list of questions; - is standard input.")
    ] = None,
    typed: Annotated[
        list[str] | None,
        typer.Option("--query", "-q", metavar="TEXT", help="A query; may be repeated."),
    ] = None,
    model: shell.ModelOption = None,
    *,
    to: Destination,
    top_k: Annotated[
        int, typer.Option(metavar="N", min=1, max=MAX_TOP_K, help="Answers for each query.")
    ] = TOP_K,
    saved: Annotated[
        Path | None,
        typer.Option("--index", metavar="F", help="Save the index here, or bring it up to date."),
    ] = None,
    threshold: Annotated[
        float | None, shell.threshold_option("The lowest score of a match, in this run.", "fitted")
    ] = None,
    calibrate: Annotated[
        Path | None,
        typer.Option(metavar="F", help="Learn from these queries and their entries."),
    ] = None,
    columns: Annotated[
        str | None, typer.Option(metavar="QUERY[,ENTRY]", help="The columns of the queries.")
    ] = None,
    encoding: shell.EncodingOption = None,
    sheet: shell.SheetOption = None,
    reading: faqs.Reading,
    device: shell.DeviceOption = "auto",
    threads: shell.ThreadsOption = None,
) -> None:
    """Find each query's best answers in a FAQ, and say which of them are good enough."""
    inputs = [path for path in (faq, queries, calibrate) if path]
    if not (queries or typed or saved):
        raise InputError("name a file of queries, give one with -q, or only save with --index F")
    if sum(str(path) == "-" for path in inputs) > 1:
        raise InputError("standard input can be read once; name a file for the other")
    if saved and (str(saved) == "-" or (to.path and to.path.resolve() == saved.resolve())):
        raise InputError("the index needs a file of its own; name another with --index")
    shell.refuse_overwrite(to.path, *inputs, *filter(None, [saved]))
    asked = [checked_text("--query", text) for text in typed or ()]
    whole, where = reading.read_all(faq), parse_where(reading.where or ())
    part = whole.only(where)
    source = whole if saved else part  # An index that is saved holds every entry.
    earlier = read_earlier(saved, source.notes) if saved else None
    with ExitStack() as stack:
        file = None
        if queries:
            file = stack.enter_context(open_questions(queries, columns, encoding, sheet))
        if calibrate:
            with open_questions(calibrate, columns, encoding, sheet) as known:
                labelled, column = faqs.labelled_queries(known, source.faq)
        total, longest = len(asked) + len(file or ()), file.longest_cell if file else 0
        if to.kind is tables.Format.XLSX:
            cells = (as_text(cell) for row in (asked, *source.faq.rows) for cell in row)
            longest = max(longest, *map(len, cells))
        tables.check_fits(to.kind, total * top_k, longest)
        stream = stack.enter_context(tables.open_output(to.path)) if queries or typed else None
        matcher = load_model(model, device, threads, [to.path])
        # A threshold that will not be used or saved is not fitted.
        unfitted = 1.0 if calibrate else None if saved else threshold
        index = reading.build(
            source, reading.models(matcher), earlier=earlier, anew=bool(saved), threshold=unfitted
        )
        if calibrate:
            share = reading.false_answers or FALSE_ANSWERS
            index = index.calibrated(labelled, column=column, false_answers=share)
        if saved:
            index.save(saved)
            log.info("wrote %s", saved)
            only = index.filtered(where)
            assert only, "only() has found entries"
            index = only
        index = index if threshold is None else index.with_threshold(threshold)
        announce(model, matcher, index.threshold, f" {index.fitted}")
        if stream is None:
            return
        if file is not None:
            log.info("queries: %s", file.describe())
        named = tables.result_header(source.faq.names, [*_ADDED, _LAST])
        header, counts = [*_ADDED, *named[: len(source.faq.names)], _LAST], Counter[str]()
        texts = (text for part in (asked, (text for _, text in file or ())) for text in part)
        with progress_bar(total, "Searching", hidden=to.on_screen) as advance:
            rows = _rows(index, texts, top_k, counts, advance)
            types = [*_ADDED.values(), *[None] * len(source.faq.names), int]
            tables.write_table(stream, to.kind, header, rows, types)
    answered, suggested = counts["answered"], counts["suggested"]
    log.info(f"{answered:,} of {total:,} queries have a match, and {suggested:,} a suggestion")
    for name, note in (
        ("empty", "were empty, and so have no hits"),
        ("foreign", "are outside the model's languages, and so have no hits"),
        ("cut", "were cut to the model's length"),
    ):
        if counts[name]:
            log.info(f"{counts[name]:,} of the queries {note}")


def _rows(
    index: Index,
    queries: Iterable[str],
    top_k: int,
    counts: Counter[str],
    advance: Advance,
) -> Iterator[list[Any]]:
    for window in index.stream(queries, top_k):
        counts.update(cut=window.cut, foreign=window.foreign, empty=-window.foreign)
        for query, hits in zip(window.queries, window.hits, strict=True):
            counts["answered" if hits else "empty"] += hits[0].match if hits else 1
            counts["suggested"] += bool(hits) and hits[0].suggest
            for rank, hit in enumerate(hits, 1):
                score, cells = tables.Score(hit.score), hit.entry.values()
                yield [query, rank, score, int(hit.match), *cells, int(hit.suggest)]
            if not hits:
                yield [query] + [None] * (len(_ADDED) + len(index.faq.names))
        advance(len(window.queries))


def main() -> None:
    """Run the command."""
    shell.run(search)
