"""Adding GML's evidence to a model folder."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from qmkit.errors import InputError
from qmkit.export import examples
from qmkit.export.checkpoint import Checkpoint
from qmkit.gml.labelled import Labelled
from qmkit.gml.options import GmlOptions
from qmkit.progress import progress_bar
from qmkit.scoring.matcher import Matcher
from qmkit.scoring.threshold import threshold_text

_log = logging.getLogger("qmkit")


class Wanted(NamedTuple):
    """The evidence to store."""

    labelled: Sequence[Labelled] = ()
    held_out: bool = False
    """Add the pairs that ``qm-train`` held out."""
    encoders: Sequence[str] = ()
    options: GmlOptions = GmlOptions()

    def pairs(self, checkpoint: Checkpoint) -> list[Labelled]:
        """Return all of the evidence."""
        if not self.held_out or (self.labelled and not checkpoint.record):
            return list(self.labelled)
        if not checkpoint.record:
            raise InputError(
                f"--gml stores the pairs that qm-train held out, and {checkpoint.name} has none; "
                "use --evidence F"
            )
        held = examples.held_out(checkpoint)
        if not checkpoint.record.mined:
            return [*self.labelled, *map(Labelled, held.pairs, held.labels.tolist(), strict=True)]
        _log.info("the held-out non-matches were mined, not labelled, so only the matches count")
        matches = held.select(held.labels).pairs
        return [*self.labelled, *(Labelled(pair, True, typical=False) for pair in matches)]


def store(folder: Path, labelled: Sequence[Labelled], options: GmlOptions) -> None:
    """Gather evidence with a finished folder's own encoders, and write it there."""
    from qmkit.gml.evidence import write_evidence

    matcher = Matcher.load(folder, device="cpu", mapped=True)
    with progress_bar(len(labelled), "Reading evidence") as advance:
        refiner = matcher.use_gml(labelled, options, advance)
    write_evidence(folder, refiner.evidence, refiner.weights)
    threshold = threshold_text(refiner.threshold)
    _log.info("%s; threshold %s with --gml", refiner.evidence.summary, threshold)
