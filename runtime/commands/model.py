"""Opening the model of a file command."""

import gc
import sys
from collections.abc import Iterable
from pathlib import Path

from qmkit.commands import gml, shell
from qmkit.commands.shell import log
from qmkit.gml.options import GmlOptions
from qmkit.progress import progress_bar
from qmkit.scoring.matcher import Matcher
from qmkit.scoring.threshold import threshold_text


def open_model(
    named: str | None,
    device: str,
    threads: int | None,
    threshold: float | None,
    *,
    outputs: Iterable[Path | None],
    request: gml.Request,
    options: GmlOptions,
) -> tuple[Matcher, float]:
    """Return the model and the threshold in use, and name them on standard error.

    Raises:
        InputError: One of ``outputs``, where None is standard output, is a file of the model.
    """
    labelled = request.read()
    matcher = load_model(named, device, threads, outputs)
    if request.gml or labelled:
        size, title = len(labelled or ()), "Reading evidence"
        with progress_bar(size, title, hidden=not labelled) as advance:
            refiner = matcher.use_gml(labelled, options, advance)
        log.info("%s", refiner.evidence.summary)
    threshold = matcher.threshold if threshold is None else threshold
    announce(named, matcher, threshold)
    return matcher, threshold


def load_model(
    named: str | None, device: str, threads: int | None, outputs: Iterable[Path | None]
) -> Matcher:
    """Return the model in use, refusing ``outputs`` that are its files."""
    # Rows live for a window or two, and are freed without the collector's many looks at them.
    gc.set_threshold(50_000)
    # A batch that ends waits for the GIL, and leaves its core idle for that long.
    sys.setswitchinterval(0.0005)
    matcher = Matcher.load(shell.choose_model(named), device=device, threads=threads, mapped=True)
    for output in outputs:
        shell.refuse_overwrite(output, *matcher.folder.rglob("*"))
    return matcher


def announce(
    named: str | None, matcher: Matcher, threshold: float, reason: str = "", device: str = ""
) -> None:
    """Name the model, the threshold and the device on standard error."""
    name, source = shell.choose_model(named), matcher.manifest.source.name
    log.info("model: %s (%s), threshold %s%s", name, source, threshold_text(threshold), reason)
    log.info("device: %s", device or matcher.device_note)
