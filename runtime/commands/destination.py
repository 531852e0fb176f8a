"""Where a command's table goes: the options ``-o`` and ``--format``."""

import sys
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from qmkit.errors import InputError
from qmkit.files import output as tables

OutputOption = Annotated[
    Path | None, typer.Option("--output", "-o", help="Write here, not to standard output.")
]
FormatOption = Annotated[
    tables.Format | None,
    typer.Option("--format", help="[default: by the output's extension, else tsv]"),
]


class Destination(NamedTuple):
    """A file and a format. A path of None is standard output."""

    path: Path | None
    kind: tables.Format

    @property
    def on_screen(self) -> bool:
        """Whether a person sees the results as they come."""
        return self.path is None and sys.stdout.isatty()


def destination(output: OutputOption = None, kind: FormatOption = None) -> Destination:
    """Return what ``-o`` and ``--format`` ask for."""
    output = None if str(output) == "-" else output
    chosen = Destination(output, kind or tables.format_of(output))
    if chosen.on_screen and chosen.kind in tables.BINARY:
        raise InputError(
            f"{tables.BINARY[chosen.kind]} cannot be shown in a terminal; "
            f"add -o results.{chosen.kind}"
        )
    return chosen
