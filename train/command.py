"""``qm-train``: from labelled pairs, groups or a FAQ, to a checkpoint for ``qm-export``."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from qmkit.commands import shell
from qmkit.errors import InputError
from qmkit.train.settings import Architecture, Choices, DssmEncoder, Preset

_BY_DATA = "  [default: by the amount of data]"


def train_command(
    train: Annotated[
        Path, typer.Argument(help="Labelled pairs, matching pairs, groups of wordings or a FAQ.")
    ],
    dev: Annotated[
        Path | None,
        typer.Option(metavar="F", help="Pairs to stop and calibrate by.  [default: held out]"),
    ] = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write.")] = Path(
        "qm-checkpoint"
    ),
    arch: Annotated[
        Architecture | None, typer.Option(help="The kind of matcher.  [default: siamese]")
    ] = None,
    base: Annotated[
        str | None,
        typer.Option(metavar="NAME_OR_DIR", help="The model to start from.  [default: by --arch]"),
    ] = None,
    distill: Annotated[
        str | None,
        typer.Option(
            metavar="TEACHER", help="Make a smaller model from a checkpoint or hub model."
        ),
    ] = None,
    unlabelled: Annotated[
        Path | None, typer.Option(metavar="F", help="--distill: more questions to learn from.")
    ] = None,
    allowance: Annotated[
        float | None,
        typer.Option(metavar="POINTS", help="--distill: the accuracy to give up.  [default: 0.5]"),
    ] = None,
    layers: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="--distill: this many layers, whatever that costs."),
    ] = None,
    match_label: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="--distill: the teacher's label that means a match."),
    ] = None,
    preset: Annotated[Preset | None, typer.Option(help="Use the published settings.")] = None,
    epochs: Annotated[int | None, typer.Option(min=1, help=f"At most.{_BY_DATA}")] = None,
    batch_size: Annotated[
        int | None, typer.Option(min=2, help=f"In pairs or wordings.{_BY_DATA}")
    ] = None,
    learning_rate: Annotated[
        float | None, typer.Option(help="The peak rate.  [default: by batch size and width]")
    ] = None,
    max_length: Annotated[
        int | None, typer.Option(metavar="N", help="Tokens to read.  [default: 128 a question]")
    ] = None,
    patience: Annotated[
        int | None,
        typer.Option(
            min=0, help="Stop after this many checks with no gain; 0 never.  [default: 3]"
        ),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N")] = 0,
    encoder: Annotated[
        DssmEncoder | None, typer.Option(help="DSSM's encoder.  [default: transformer]")
    ] = None,
    no_tags: Annotated[
        bool, typer.Option("--no-tags", help="Drop IMAF's part-of-speech stream.")
    ] = False,
    dictionary: Annotated[
        Path | None, typer.Option(metavar="F", help="Your own words for IMAF, in jieba's format.")
    ] = None,
    freeze_base: Annotated[
        bool | None,
        typer.Option(
            "--freeze-base/--tune-base", help="Whether IMAF or DSSM leaves its base as is."
        ),
    ] = None,
    width: Annotated[
        int | None,
        typer.Option(min=8, max=2048, help="Of IMAF's or DSSM's layers.  [default: the base's]"),
    ] = None,
    groups: Annotated[
        bool, typer.Option("--groups", help="In a file with no labels, a row's wordings match.")
    ] = False,
    columns: Annotated[
        str | None,
        typer.Option(metavar="NAMES", help="A,B,LABEL; or key=GROUP,A; or with --groups A,B,…"),
    ] = None,
    encoding: shell.EncodingOption = None,
    sheet: shell.SheetOption = None,
    device: shell.DeviceOption = "auto",
    threads: shell.ThreadsOption = None,
    float32: Annotated[bool, typer.Option("--float32", help="Do not mix precisions.")] = False,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with a stopped run.")] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Replace a checkpoint, or drop a stopped run.")
    ] = False,
) -> None:
    """Train a matcher on your own questions. Then run qm-export --quantize."""
    # This takes most of a second to import, which --help need not wait for.
    from qmkit.train import pipeline
    from qmkit.train.distill.plan import Teaching

    teaching = None
    if distill is not None:
        teaching = Teaching(distill, layers=layers, architecture=arch, match_label=match_label)
        teaching = teaching if allowance is None else replace(teaching, allowance=allowance)
    elif (unlabelled, allowance, layers, match_label) != (None,) * 4:
        raise InputError("--unlabelled, --allowance, --layers and --match-label need --distill")
    if layers and allowance is not None:
        raise InputError("--layers and --allowance each choose the student; leave one out")
    choices = Choices(
        architecture=arch or "siamese",
        base=base,
        preset=preset,
        seed=seed,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        max_length=max_length,
        patience=patience,
        encoder=encoder,
        tags=False if no_tags else None,
        freeze_base=freeze_base,
        width=width,
    )
    pipeline.train(
        pipeline.Files(train, dev, dictionary, groups, columns, encoding, sheet, unlabelled),
        choices,
        output,
        teaching=teaching,
        resume=resume,
        force=force,
        device=device,
        threads=threads,
        mixed=not float32,
    )


def main() -> None:
    """Run the command."""
    shell.run(train_command)
