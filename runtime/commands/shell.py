"""What all commands share: messages on standard error, exit statuses and common options."""

import inspect
import logging
import os
import re
import signal
import sys
import threading
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal, NoReturn

import typer

from qmkit.errors import InputError, QmError

log = logging.getLogger("qmkit")


def _probability(value: float | None) -> float | None:
    if value is not None and not 0 <= value <= 1:  # Typer's own range lets NaN through.
        raise typer.BadParameter(f"give a probability from 0 to 1, not {value}")
    return value


def threshold_option(meaning: str, default: str) -> object:
    """Return ``--threshold``."""
    return typer.Option(metavar="T", callback=_probability, help=f"{meaning}  [default: {default}]")


ColumnsOption = Annotated[
    str | None,
    typer.Option(metavar="A,B[,LABEL]", help="The columns to use, by name or by number from 1."),
]
EncodingOption = Annotated[
    str | None, typer.Option(metavar="E", help="The file's encoding.  [default: detected]")
]
SheetOption = Annotated[str | None, typer.Option(metavar="NAME", help="The sheet of a workbook.")]
PairsArgument = Annotated[
    Path, typer.Argument(help="TSV, CSV, JSON, JSON Lines, xlsx or Parquet; - is standard input.")
]
ModelOption = Annotated[
    str | None,
    typer.Option(
        "--model",
        "-m",
        help="A model folder, or 'default'.  [default: $QM_MODEL, ./qm-model, default]",
    ),
]
ThresholdOption = Annotated[
    float | None, threshold_option("The lowest score of a match.", "the model's")
]
DeviceOption = Literal["auto", "cpu", "cuda"]
ThreadsOption = Annotated[
    int | None, typer.Option(min=1, help="CPU cores to use.  [default: all allowed]")
]


class _Lines(logging.Handler):
    """Writes each message as one line, with no control code that a terminal would obey."""

    def emit(self, record: logging.LogRecord) -> None:
        words = " ".join(record.getMessage().split())
        sys.stderr.write("".join(c if c.isprintable() else ascii(c)[1:-1] for c in words) + "\n")


Command = Callable[..., None]


def grouped(**groups: Callable[..., object]) -> Callable[[Command], Command]:
    """Give a command a function's options in place of the argument which that function returns."""

    def decorate(command: Command) -> Command:
        own = inspect.signature(command).parameters
        members = {name: inspect.signature(group).parameters for name, group in groups.items()}

        @wraps(command)
        def spread(**given: Any) -> None:
            built = {
                name: group(**{member: given.pop(member) for member in members[name]})
                for name, group in groups.items()
            }
            command(**given, **built)

        options = [each for name in own for each in members.get(name, {name: own[name]}).values()]
        vars(spread)["__signature__"] = inspect.Signature(
            [option.replace(kind=option.KEYWORD_ONLY) for option in options]
        )
        spread.__annotations__ = {option.name: option.annotation for option in options}
        return spread

    return decorate


def run(command: Command) -> None:
    """Run a function as a command: a failure is one line and an exit status."""
    stopped_by: list[int] = []

    def stop(number: int, _: object) -> NoReturn:
        """Leave by an exception, which removes drafts of the output."""
        stopped_by.append(number)
        sys.exit(128 + number)

    def stop_again(ignored: sys.UnraisableHookArgs) -> None:
        """Repeat a signal that was handled inside a finalizer, where Python drops exceptions."""
        if stopped_by and ignored.exc_type is SystemExit:
            threading.Timer(0.01, os.kill, (os.getpid(), stopped_by[0])).start()
        else:
            sys.__unraisablehook__(ignored)

    @wraps(command)
    def stoppable(**options: Any) -> None:
        try:
            command(**options)
        finally:
            if stopped_by:  # A library may have made another error of it.
                _fail(f"stopped by {signal.Signals(stopped_by[0]).name}", 128 + stopped_by[0])

    @wraps(command)
    def guarded(**options: Any) -> None:
        try:
            stoppable(**options)
        except BrokenPipeError:  # The reader has had enough, as with `| head`.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(1)
        except QmError as error:
            _fail(str(error), 2 if isinstance(error, InputError) else 1)
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            _fail(f"{error}; check the disk's space and permissions", 1)
        except Exception as error:
            if os.environ.get("QM_DEBUG"):
                raise
            _fail(f"{type(error).__name__}: {error}; QM_DEBUG=1 shows where", 1)

    log.addHandler(_Lines())
    log.setLevel(logging.INFO)
    log.propagate = False
    sys.unraisablehook = stop_again
    for number in signal.SIGTERM, signal.SIGINT:
        if signal.getsignal(number) != signal.SIG_IGN:  # As SIGINT is for a script's `job &`.
            signal.signal(number, stop)
    app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.command(context_settings={"help_option_names": ["-h", "--help"]})(guarded)
    try:
        sys.exit(app(standalone_mode=False))
    except typer.TyperException as error:
        _fail(f"{error.format_message().rstrip('.')}; see --help", 2)


def _fail(message: str, status: int) -> NoReturn:
    log.error("error: %s", message)
    sys.exit(status)


def choose_model(named: str | None) -> str:
    """Return the model of a file command: ``-m``, ``$QM_MODEL``, ``./qm-model`` or the default."""
    if named is not None:
        return named
    return os.environ.get("QM_MODEL") or ("qm-model" if os.path.lexists("qm-model") else "default")


def own_flags(prefix: str, message: str) -> str:
    """Reword a reader's message for a file whose flags have a prefix."""
    return re.sub(r"--(?=(columns|encoding|sheet)\b)", f"--{prefix}-", message)


def refuse_overwrite(output: Path | None, *inputs: Path) -> None:
    """Refuse an output, standard output included, that is one of the inputs."""

    def identity(path: Path | None, standard: int) -> tuple[int, int] | None:
        try:
            status = os.fstat(standard) if path is None or str(path) == "-" else path.stat()
        except OSError:
            return None
        return (status.st_dev, status.st_ino) if status.st_size else None

    written = identity(output, 1)
    for path in inputs:
        if written and written == identity(path, 0):
            raise InputError(f"the output is the input {path}; write to another file")
