"""``qm-export``: from a checkpoint to a model folder that scores without torch."""

import os
import re
from pathlib import Path
from typing import Annotated

import typer

from qmkit.commands import gml, shell
from qmkit.commands.shell import log
from qmkit.errors import InputError
from qmkit.gml.labelled import Labelled, read_file
from qmkit.gml.options import GmlOptions
from qmkit.model.seen import SEEN
from qmkit.scoring.threshold import threshold_text
from qmkit.text.language import LanguageCode

_CHECKPOINT = "qm-checkpoint"
_LANGUAGES: dict[str, LanguageCode] = {"zh": "zh", "chinese": "zh", "en": "en", "english": "en"}


@shell.grouped(options=gml.tuning)
def export_command(
    checkpoint: Annotated[
        str | None,
        typer.Argument(
            help="A checkpoint or other transformers folder, a hub name, or 'default'.  "
            f"[default: ./{_CHECKPOINT}]"
        ),
    ] = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write.")] = Path(
        "qm-model"
    ),
    quantize: Annotated[
        bool, typer.Option("--quantize", help="Use int8: a quarter of the size, and faster.")
    ] = False,
    calibrate: Annotated[
        Path | None,
        typer.Option(metavar="F", help="Fit the score and threshold to these labelled pairs."),
    ] = None,
    precision: Annotated[
        float | None,
        typer.Option(metavar="P", help="With --calibrate, set the threshold for this precision."),
    ] = None,
    columns: shell.ColumnsOption = None,
    encoding: shell.EncodingOption = None,
    sheet: shell.SheetOption = None,
    match_label: Annotated[
        str | None, typer.Option(metavar="NAME", help="The classifier's label that means a match.")
    ] = None,
    max_length: Annotated[
        int | None, typer.Option(metavar="N", help="Tokens to read.  [default: the checkpoint's]")
    ] = None,
    languages: Annotated[
        str | None,
        typer.Option(metavar="zh,en", help="Trim the vocabulary to Chinese, English or both."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing model.")] = False,
    *,
    held_out: Annotated[
        bool, typer.Option("--gml", help="Store the checkpoint's held-out pairs as GML's evidence.")
    ] = False,
    evidence: Annotated[
        Path | None, typer.Option(metavar="F", help="Store these labelled pairs as GML's evidence.")
    ] = None,
    encoders: Annotated[
        list[str] | None,
        typer.Option(
            "--encoder", metavar="CHECKPOINT", help="GML: add an encoder; may be repeated."
        ),
    ] = None,
    options: GmlOptions,
) -> None:
    """Turn a checkpoint into a model folder for qm-score, and check it against the float model."""
    if precision is not None and (calibrate is None or not 0 < precision <= 1):
        raise InputError("--precision takes a share above 0 and up to 1, and needs --calibrate F")
    codes = [] if languages is None else _language_codes(languages)
    with_gml = held_out or evidence is not None
    gml.require_gml(with_gml, options, encoder=encoders)
    if str(evidence) == str(calibrate) == "-":
        raise InputError("standard input can be read once; name a file for --evidence")
    if checkpoint is None and not Path(_CHECKPOINT).is_dir():
        raise InputError(
            f"there is no ./{_CHECKPOINT}; name a folder or a hub model, "
            "or run 'qm-export default --quantize'"
        )
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    # These take most of a second to import, which --help need not wait for.
    from qmkit.export import examples
    from qmkit.export.evidence import Wanted
    from qmkit.export.pipeline import export
    from qmkit.files.pairs import open_pairs

    labelled = None
    if calibrate is not None:
        with open_pairs(calibrate, columns=columns, encoding=encoding, sheet=sheet) as file:
            log.info("%s", file.describe())
            labelled = examples.from_file(file)
    pairs: list[Labelled] = []
    if evidence is not None:
        pairs, described = read_file(evidence, columns, encoding, sheet)
        log.info("evidence: %s", described)
    source = _CHECKPOINT if checkpoint is None else checkpoint
    log.info("exporting %s", source)
    manifest = export(
        source,
        output,
        quantize=quantize,
        labelled=labelled,
        precision=precision,
        match_label=match_label,
        max_length=max_length,
        languages=codes,
        evidence=Wanted(pairs, held_out, encoders or (), options) if with_gml else None,
        force=force,
    )
    for device, parity in manifest.parity.items():
        log.info(
            f"{device}: {parity.recipe}; against the float model on {parity.pairs:,} "
            f"pairs, {parity.same_labels:.1%} of labels are the same and scores differ by "
            f"{parity.mean_difference:.4f} on average"
        )
    calibration = manifest.calibration
    hint = "" if (output / SEEN).exists() else "; --calibrate fits it to your own pairs"
    threshold = threshold_text(calibration.threshold)
    log.info("threshold %s, from %s%s", threshold, calibration.fitted_on, hint)
    size = sum(path.stat().st_size for path in output.rglob("*") if path.is_file()) / 1e6
    log.info("wrote %s: a %s encoder, %.0f MB", output, manifest.kind, size)


def _language_codes(listed: str) -> list[LanguageCode]:
    codes: set[LanguageCode] = set()
    for name in re.split(r"[\s,，+]+", listed.strip().lower()):
        # A region or a script, as in zh-CN, changes nothing.
        if (code := _LANGUAGES.get(re.split("[-_]", name)[0])) is None:
            raise InputError(f"--languages takes zh, en or zh,en, not {name!r}")
        codes.add(code)
    return sorted(codes, reverse=True)


def main() -> None:
    """Run the command."""
    shell.run(export_command)
