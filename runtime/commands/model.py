"""Opening the model of a file command."""

from collections.abc import Iterable
from pathlib import Path

from qmkit.commands import shell
from qmkit.commands.shell import log
from qmkit.scoring.matcher import Matcher
from qmkit.scoring.threshold import threshold_text


def open_model(
    named: str | None,
    device: str,
    threads: int | None,
    threshold: float | None,
    *,
    outputs: Iterable[Path | None],
) -> tuple[Matcher, float]:
    """Return the model and the threshold in use, and name them on standard error.

    Raises:
        InputError: One of ``outputs``, where None is standard output, is a file of the model.
    """
    name = shell.choose_model(named)
    matcher = Matcher.load(name, device=device, threads=threads)
    for output in outputs:
        shell.refuse_overwrite(output, *matcher.folder.iterdir())
    threshold = matcher.threshold if threshold is None else threshold
    source = matcher.manifest.source.name
    log.info("model: %s (%s), threshold %s", name, source, threshold_text(threshold))
    log.info("device: %s", matcher.device_note)
    return matcher, threshold
