"""Setting GML up for a model, from its stored evidence or from labelled pairs."""

from collections.abc import Sequence

from threadpoolctl import threadpool_limits

from qmkit.errors import InputError
from qmkit.gml.evidence import read_evidence
from qmkit.gml.gathering import gather
from qmkit.gml.labelled import Labelled
from qmkit.gml.learning import learn_weights
from qmkit.gml.options import GmlOptions, Settings
from qmkit.gml.panel import Panel
from qmkit.gml.refiner import Refiner
from qmkit.model.manifest import EVIDENCE, encoder_folders
from qmkit.progress import Advance
from qmkit.scoring.model import Model


def open_refiner(
    model: Model,
    labelled: Sequence[Labelled] | None,
    options: GmlOptions,
    advance: Advance | None = None,
) -> Refiner:
    """Return a refiner on the given pairs or, with none, on the folder's evidence."""
    if labelled is None and EVIDENCE not in model.manifest.checksums:
        raise InputError(
            f"the model in {model.folder} has no evidence for GML; add --evidence F, "
            "or store some with qm-export --gml or --evidence F"
        )
    folders = encoder_folders(model.folder, model.manifest)
    panel = Panel([model, *(Model(f, model.device, model.threads, model) for f in folders)])
    calibration = model.manifest.calibration
    if labelled is not None:
        model.check_unchanged()
        settings = Settings().changed(options)
        with threadpool_limits(model.threads, "blas"):
            evidence = gather(panel, labelled, settings, advance)
        return Refiner(panel, evidence, learn_weights(evidence, settings, calibration), settings)
    evidence, weights = read_evidence(model.folder, len(panel.models))
    model.check_unchanged()
    stored = evidence.summary.settings
    settings = stored.changed(options, stored=True)
    if (settings.neighbours, settings.rounds) != (stored.neighbours, stored.rounds):
        weights = learn_weights(evidence, settings, calibration)
    return Refiner(panel, evidence, weights, settings)
