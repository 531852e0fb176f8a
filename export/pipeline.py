"""The export from end to end: build, quantize, check, calibrate, write."""

import logging
import random
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from qmkit.atomic import whole_folder
from qmkit.errors import InputError, QmError
from qmkit.export import calibrate, examples, text
from qmkit.export.checkpoint import Checkpoint, open_checkpoint
from qmkit.export.drafts import Drafts
from qmkit.export.examples import Examples
from qmkit.export.gpu import for_gpu
from qmkit.export.graph import Graph, save_graphs
from qmkit.export.network import Network
from qmkit.export.parity import Reference, layers_to_keep
from qmkit.export.weights import Floats
from qmkit.model import default
from qmkit.model import manifest as folders
from qmkit.model.calibration import UNCALIBRATED, Calibration
from qmkit.model.manifest import Kind, Manifest, Origin, Parity, Precision
from qmkit.scoring.matcher import Pair
from qmkit.scoring.metrics import Confusion
from qmkit.scoring.session import import_onnxruntime
from qmkit.text.tokenizer import Tokenizer

_USER_CHECK_PAIRS = 1000
_log = logging.getLogger("qmkit")


class _Candidate(NamedTuple):
    cpu: Graph
    in_float: Graph
    """The same stored weights with float products, from which the GPU's graph is made."""
    precision: Precision
    kept: list[str]


def export(
    source: str,
    target: Path,
    *,
    quantize: bool = False,
    labelled: Examples | None = None,
    precision: float | None = None,
    match_label: str | None = None,
    max_length: int | None = None,
    force: bool = False,
) -> Manifest:
    """Write a model folder for a checkpoint folder, a hub name or ``default``."""
    import_onnxruntime()
    _check_target(target, force=force)
    checkpoint = open_checkpoint(source)
    with whole_folder(target, replace=force) as folder:
        scratch = folder.parent
        own = text.write_tokenizer(checkpoint, scratch, max_length)
        segments = own.template.second_segment != 0
        network = Network(checkpoint, match_label, scratch, segments=segments)

        built_in = examples.built_in()
        theirs = labelled.pairs if labelled else []
        pairs = built_in.pairs + random.Random(0).sample(
            theirs, min(len(theirs), _USER_CHECK_PAIRS)
        )
        # The reference shares nothing that could be left out: no lighter tokenizer, no fusions.
        drafts = Drafts(checkpoint.kind, Tokenizer(scratch, own), scratch)
        reference = Reference(pairs, drafts.raw(network.graph, pairs, optimize=False))
        texts = [question for pair in built_in.pairs for question in pair]
        rules = text.copy_tokenizer(checkpoint, own, scratch, folder, texts if quantize else None)
        if rules != own:
            drafts = Drafts(checkpoint.kind, Tokenizer(folder, rules), scratch)

        prior = _prior(checkpoint, reference, built_in)
        for candidate in _candidates(network, drafts, built_in.pairs, quantize=quantize):
            raw = drafts.raw(candidate.cpu, pairs)
            calibration = prior
            if labelled and reference.compare(raw, prior, candidate.precision, []):
                calibration = _fit(
                    prior, drafts.raw(candidate.cpu, theirs), labelled, precision, checkpoint.kind
                )
            if cpu := reference.compare(raw, calibration, candidate.precision, candidate.kept):
                break
            _log.info("too far from the float model with %d layers in float", len(candidate.kept))
        else:
            raise QmError(f"no graph of {checkpoint.name} agrees with its float model")
        gpu_graph, gpu = _gpu_graph(candidate.in_float, drafts, reference, calibration, cpu)

        save_graphs(
            folder, {folders.GRAPHS["cpu"]: candidate.cpu, folders.GRAPHS["cuda"]: gpu_graph}
        )
        origin = Origin(
            name=checkpoint.name,
            revision=checkpoint.revision,
            licence=checkpoint.licence,
            architecture=checkpoint.config["model_type"],
            match_label=network.match_label,
        )
        manifest = Manifest(
            format=folders.FORMAT,
            kind=checkpoint.kind,
            source=origin,
            text=rules,
            calibration=calibration,
            parity={"cpu": cpu, "cuda": gpu},
            checksums={path.name: folders.checksum(path) for path in sorted(folder.iterdir())},
        )
        folders.write_manifest(folder, manifest)
        _check_target(target, force=force)  # It may have changed while we worked.
    return manifest


def _check_target(target: Path, *, force: bool) -> None:
    """Refuse to replace anything but a model folder, and that only with ``force``."""
    if target.is_file():
        raise InputError(f"{target} is a file; name another folder with -o")
    present = {path.name for path in target.iterdir()} if target.exists() else set()
    if present and folders.MANIFEST not in present:
        raise InputError(f"{target} holds files and is not a model; name another folder with -o")
    if strangers := sorted(present - folders.FILES - {".DS_Store"}):
        raise InputError(
            f"{target} also holds {strangers[0]}; move it, or name another folder with -o"
        )
    if present and not force:
        raise InputError(f"{target} already holds a model; replace it with --force, or use -o")


def _prior(checkpoint: Checkpoint, reference: Reference, built_in: Examples) -> Calibration:
    """Return the calibration of a model for which the user gives no labels."""
    if checkpoint.is_default:
        return default.CALIBRATION
    if checkpoint.kind == "cross":
        return UNCALIBRATED
    return calibrate.first_guess(
        reference.raw[: len(built_in.pairs)], built_in.pairs, built_in.labels
    )


def _candidates(
    network: Network, drafts: Drafts, pairs: list[Pair], *, quantize: bool
) -> Iterator[_Candidate]:
    """Yield the graphs that could be shipped, fastest first."""
    if not quantize:
        yield _Candidate(network.graph, network.graph, "float32", [])
        return
    # Two thirds of the pairs stay unseen, for the check.
    quantizer = network.quantizer(lambda graph: drafts.outputs(graph, pairs[::3]))
    for kept in layers_to_keep(quantizer, drafts, pairs):
        graphs = quantizer.rewrite(kept), quantizer.rewrite(kept, weights_only=True)
        yield _Candidate(*graphs, "int8" if len(kept) < len(quantizer.layers) else "float32", kept)


def _fit(
    prior: Calibration, raw: Floats, labelled: Examples, precision: float | None, kind: Kind
) -> Calibration:
    curves = calibrate.fit_curves(prior, raw, labelled.pairs, labelled.labels, kind)
    scores = curves.apply(raw, labelled.pairs)
    threshold, aim = calibrate.fit_threshold(scores, labelled.labels, precision)
    confusion = Confusion()
    confusion.add(labelled.labels, scores >= np.float32(threshold))
    return replace(
        curves, threshold=threshold, fitted_on=f"the user's pairs, for {aim}: {confusion}"
    )


def _gpu_graph(
    in_float: Graph, drafts: Drafts, reference: Reference, calibration: Calibration, cpu: Parity
) -> tuple[Graph, Parity]:
    """Return the GPU's graph, in fp16 unless that strays. Both are checked on the CPU."""
    precisions: tuple[Precision, ...] = "float16", "float32"
    for precision in precisions:
        graph = for_gpu(in_float, half=precision == "float16")
        try:
            raw = drafts.raw(graph, reference.pairs)
        except QmError:
            continue  # It overflowed.
        if parity := reference.compare(raw, calibration, precision, cpu.kept_in_float):
            return graph, parity
    raise QmError("the GPU's graph does not agree with the float model; export without --quantize")
