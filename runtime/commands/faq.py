"""The options and the opening of a FAQ, which three commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from qmkit.commands import shell
from qmkit.commands.shell import log
from qmkit.errors import InputError
from qmkit.files import names
from qmkit.files.asked import QuestionFile
from qmkit.files.faq import Faq
from qmkit.files.roles import Role
from qmkit.progress import progress_bar
from qmkit.scoring.matcher import Matcher

if TYPE_CHECKING:
    from qmkit.search.index import Index
    from qmkit.search.models import Models
    from qmkit.search.opening import Source

RetrieverOption = Annotated[
    str | None,
    typer.Option(
        metavar="MODEL",
        help="The sentence encoder that finds a cross-encoder's candidates.  [default: default]",
    ),
]


def load_retriever(named: str | None, matcher: Matcher) -> Matcher | None:
    """Return the retriever, if one is named, and say which is in use."""
    if named or matcher.manifest.kind == "cross":
        log.info("retriever: %s", named or "default")
    if named is None:
        return None
    return Matcher.load(named, device=matcher.device, threads=matcher.threads)


class Reading(NamedTuple):
    """How a command was asked to read and index a FAQ."""

    retriever: RetrieverOption = None
    false_answers: Annotated[
        float | None,
        typer.Option(
            metavar="P", help="The share of uncovered queries to answer.  [default: 0.05]"
        ),
    ] = None
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=VALUE", help="Search only these entries; may be repeated."),
    ] = None
    faq_columns: Annotated[
        str | None,
        typer.Option(metavar="QUESTION[,ANSWER[,VARIANT…]]", help="The FAQ's columns."),
    ] = None
    faq_encoding: Annotated[
        str | None, typer.Option(metavar="E", help="As --encoding, for the FAQ.")
    ] = None
    faq_sheet: Annotated[
        str | None, typer.Option(metavar="NAME", help="As --sheet, for the FAQ.")
    ] = None

    def require(self, faq: Path | None) -> None:
        """Refuse options that would do nothing without a FAQ."""
        given = [name for name, value in self._asdict().items() if value is not None]
        if given and faq is None:
            raise InputError(f"--{given[0].replace('_', '-')} is for a FAQ; add --faq F")

    def read(self, path: Path) -> Source:
        """Read a FAQ or a saved index, and keep the entries that ``--where`` asks for."""
        from qmkit.search.filters import parse_where

        where = parse_where(self.where or ())
        return self.read_all(path).only(where)

    def read_all(self, path: Path) -> Source:
        """Read every entry."""
        from qmkit.search.opening import read_source
        from qmkit.search.threshold import check_share

        check_share(self.false_answers)
        try:
            return read_source(path, self.faq_columns, self.faq_encoding, self.faq_sheet)
        except InputError as error:
            raise InputError(shell.own_flags("faq", str(error))) from error

    def models(self, matcher: Matcher) -> Models:
        """Return the matcher with its retriever."""
        from qmkit.search.models import Models

        return Models(matcher, load_retriever(self.retriever, matcher))

    def build(self, source: Source, models: Models, **options: Any) -> Index:
        """Return the index, and say how it came about."""
        index = source.build(
            models, false_answers=self.false_answers, progress=progress_bar, **options
        )
        log.info("FAQ: %s", shell.own_flags("faq", "; ".join(index.notes)))
        return index


def labelled_queries(file: QuestionFile, faq: Faq) -> tuple[list[tuple[str, Any]], str | None]:
    """Return each query with its label, and the FAQ's column of the same name, if it has one."""
    theirs = {names.fold(name): name for name in faq.names}
    found = file.chosen[1:]
    if not found:
        found = [at for at in range(len(file.names)) if at != file.chosen[0]]
        if len(found) > 1:  # Among several, an "id" may as well number the queries.
            told = file.survey.having(Role.KEY, Role.ANSWER, Role.STANDARD, Role.LABEL)
            found = [at for at in found if at in told]
    if len(found) != 1:
        raise InputError(
            "cannot tell which entry each query should find; add a column with its id, question "
            "or answer (blank for none), or name that with --columns QUERY,ENTRY"
        )
    labelled = [(question, cells[found[0]]) for cells, question in file]
    return labelled, theirs.get(names.fold(file.names[found[0]]))
