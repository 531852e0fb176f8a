"""The options of gradual machine learning, which three commands share."""

from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from qmkit.commands import shell
from qmkit.commands.shell import log
from qmkit.errors import InputError
from qmkit.gml.labelled import Labelled, read_file
from qmkit.gml.options import GmlOptions, Settings


def _number(name: str, meaning: str) -> object:
    return typer.Option(metavar="N", help=f"GML: {meaning}  [default: {getattr(Settings(), name)}]")


def tuning(
    neighbours: Annotated[int | None, _number("neighbours", "nearest pairs to link (n).")] = None,
    top_m: Annotated[int | None, _number("top_m", "best supported pairs to rank (m).")] = None,
    top_k: Annotated[int | None, _number("top_k", "surest of those to infer (k).")] = None,
    rounds: Annotated[int | None, _number("rounds", "the most rounds of learning.")] = None,
    sweeps: Annotated[int | None, _number("sweeps", "Gibbs sweeps.")] = None,
    seed: Annotated[int | None, _number("seed", "the seed of Gibbs sampling.")] = None,
    share_weights: Annotated[
        bool | None, typer.Option("--share-weights", help="GML: weigh all encoders alike.")
    ] = None,
    fit_on_trained: Annotated[
        bool | None, typer.Option("--fit-on-trained", help="GML: learn from training pairs too.")
    ] = None,
) -> GmlOptions:
    """Return the options that tune GML."""
    return GmlOptions(**locals())


def require_gml(wanted: bool, options: GmlOptions, **others: object) -> None:
    """Refuse options that would do nothing without GML."""
    given = [name for name in options.__struct_fields__ if getattr(options, name) is not None]
    given += [name for name, value in others.items() if value]
    if given and not wanted:
        raise InputError(f"--{given[0].replace('_', '-')} is for GML; add --gml or --evidence F")


class Request(NamedTuple):
    """What a file command was asked to do about GML."""

    gml: Annotated[
        bool, typer.Option("--gml", help="Refine the scores with the model's stored evidence.")
    ] = False
    evidence: Annotated[
        Path | None, typer.Option(metavar="F", help="Refine the scores with these labelled pairs.")
    ] = None
    evidence_columns: Annotated[
        str | None, typer.Option(metavar="A,B,LABEL", help="As --columns, for the evidence.")
    ] = None
    evidence_encoding: Annotated[
        str | None, typer.Option(metavar="E", help="As --encoding, for the evidence.")
    ] = None
    evidence_sheet: Annotated[
        str | None, typer.Option(metavar="NAME", help="As --sheet, for the evidence.")
    ] = None

    @property
    def _reading(self) -> tuple[str | None, str | None, str | None]:
        return self.evidence_columns, self.evidence_encoding, self.evidence_sheet

    def check(
        self, options: GmlOptions, pairs: Path, *outputs: Path | None, **others: object
    ) -> None:
        """Refuse what can be refused before any file is read."""
        require_gml(self.gml or self.evidence is not None, options, **others)
        if self.evidence is None:
            if any(self._reading):
                raise InputError("there is no evidence file to read in this way; add --evidence F")
            return
        if str(self.evidence) == str(pairs) == "-":
            raise InputError("standard input can be the pairs or the evidence, not both")
        for output in outputs:
            shell.refuse_overwrite(output, self.evidence)

    def read(self) -> list[Labelled] | None:
        """Read the evidence file, if there is one."""
        if self.evidence is None:
            return None
        try:
            labelled, described = read_file(self.evidence, *self._reading)
        except InputError as error:
            raise InputError(_own_flags(str(error))) from error
        log.info("evidence: %s", _own_flags(described))
        return labelled


def _own_flags(message: str) -> str:
    message = message.replace(", or leave labels out with --columns A,B", "")
    return shell.own_flags("evidence", message)
