"""The export from end to end: build, quantize, check, calibrate, write."""

import logging
import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from qmkit.atomic import whole_folder
from qmkit.errors import InputError, QmError
from qmkit.export import examples, text, vocabulary
from qmkit.export.checkpoint import Checkpoint, open_checkpoint
from qmkit.export.drafts import Drafts
from qmkit.export.evidence import Wanted, store
from qmkit.export.examples import Examples
from qmkit.export.gpu import for_gpu
from qmkit.export.graph import Graph, save_graphs
from qmkit.export.mixing import for_mixed_lengths
from qmkit.export.network import Network
from qmkit.export.pairing import for_one_pair
from qmkit.export.parity import Reference, int8_recipes
from qmkit.export.target import check_target
from qmkit.model import default, fitting
from qmkit.model import manifest as folders
from qmkit.model.calibration import UNCALIBRATED, Calibration
from qmkit.model.manifest import GRAPHS, MIXED_GRAPH, PAIR_GRAPH, Manifest, Parity, Recipe
from qmkit.model.seen import Seen, fingerprints
from qmkit.scoring.scorer import Pair, compare_all
from qmkit.scoring.session import import_onnxruntime
from qmkit.text.language import LanguageCode
from qmkit.text.tokenizer import Tokenizer

_USER_CHECK_PAIRS, _USER_MEASURED_PAIRS = 1000, 40
_log = logging.getLogger("qmkit")


def export(
    source: str,
    target: Path,
    *,
    quantize: bool = False,
    labelled: Examples | None = None,
    precision: float | None = None,
    match_label: str | None = None,
    max_length: int | None = None,
    languages: Sequence[LanguageCode] = (),
    evidence: Wanted | None = None,
    force: bool = False,
) -> Manifest:
    """Write a model folder for a checkpoint folder, a hub name or ``default``."""
    import_onnxruntime()
    check_target(target, force=force)
    if languages and evidence and evidence.encoders:
        raise InputError("--languages makes a model small and --encoder large; leave one out")
    checkpoint = open_checkpoint(source)
    gml_pairs = evidence.pairs(checkpoint) if evidence else []
    further = [open_checkpoint(name) for name in evidence.encoders] if evidence else []
    with whole_folder(target, replace=force) as folder:
        manifest = _write(
            checkpoint, folder, quantize, labelled, precision, match_label, max_length, languages
        )
        for number, encoder in enumerate(further, 2):
            _log.info("exporting %s as encoder %d", encoder.name, number)
            with whole_folder(folder.parent / str(number), replace=False) as own:
                _write(encoder, own, quantize)
            (folder / folders.ENCODERS).mkdir(exist_ok=True)
            (folder.parent / str(number)).rename(folder / folders.ENCODERS / str(number))
        if evidence:
            _seal(folder, manifest)
            store(folder, gml_pairs, evidence.options)
            manifest = _seal(folder, manifest)
        check_target(target, force=force)  # It may have changed while we worked.
    return manifest


def _seal(folder: Path, manifest: Manifest) -> Manifest:
    """Write the manifest, with the checksums of whatever else the folder now holds."""
    (folder / folders.MANIFEST).unlink(missing_ok=True)
    sealed = replace(manifest, checksums=folders.checksums(folder))
    folders.write_json(folder / folders.MANIFEST, sealed)
    return sealed


def _write(
    checkpoint: Checkpoint,
    folder: Path,
    quantize: bool,
    labelled: Examples | None = None,
    precision: float | None = None,
    match_label: str | None = None,
    max_length: int | None = None,
    languages: Sequence[LanguageCode] = (),
) -> Manifest:
    """Fill an empty folder, whose parent is scratch space."""
    kind = checkpoint.kind
    built_in, theirs = examples.built_in(), labelled.pairs if labelled else []
    # A few of the user's own pairs show the quantizer their domain; others join the check.
    known = theirs or examples.held_out(checkpoint).pairs
    domain = random.Random(0).sample(known, min(len(known), _USER_CHECK_PAIRS))
    measured = domain[: min(len(domain) // 10, _USER_MEASURED_PAIRS)]
    pairs = examples.check_pairs(built_in) + domain[len(measured) :]
    scratch = folder.parent
    own = text.write_rules(checkpoint, scratch, max_length)
    network = Network(checkpoint, match_label, scratch, own.template)

    # The reference takes no short cut: the checkpoint's own tokenizer, and no fusions.
    drafts = Drafts(kind, Tokenizer(scratch, own), scratch)
    reference = Reference(pairs, drafts.raw(network.graph, pairs, optimize=False))
    texts = [question for pair in built_in.pairs for question in pair]
    drafts.tokenizer = text.copy_tokenizer(
        checkpoint, drafts.tokenizer, scratch, folder, texts if quantize else None
    )
    if languages:
        # The checked pairs keep their tokens, so the check shows any row that went astray.
        texts += (question for pair in known for question in pair)
        drafts.tokenizer, rows = vocabulary.trim(folder, drafts.tokenizer, languages, texts)
        network.keep_tokens(rows)

    read, findings, _ = compare_all(drafts.tokenizer, theirs)
    calibration = prior = _prior(checkpoint, reference, built_in)
    for recipe, graph, in_float in _candidates(network, drafts, built_in.pairs, measured, quantize):
        raw = drafts.raw(graph, pairs)
        cpu = reference.compare(raw, prior, recipe)
        if cpu and labelled:
            raws = drafts.raw(graph, read)
            calibration = fitting.refit(
                prior, raws, read, labelled.labels, kind, precision, findings=findings
            )
            cpu = reference.compare(raw, calibration, recipe)
        if cpu and (found := _for_gpu(in_float, drafts, reference, calibration)):
            gpu_graph, gpu = found
            graphs = {GRAPHS["cpu"]: graph, GRAPHS["cuda"]: gpu_graph}
            if network.is_plain:
                graphs[MIXED_GRAPH] = for_mixed_lengths(graph)
            if network.is_plain and kind == "sentence":
                graphs[PAIR_GRAPH] = for_one_pair(graph)
            save_graphs(folder, graphs)
            break
        _log.info("%s: too far from the float model", recipe)
    else:
        raise QmError(f"no graph of {checkpoint.name} agrees with its float model")

    if checkpoint.record or theirs:
        fitted = Seen(calibrated_by_key=fingerprints(theirs))
        checkpoint.seen().plus(fitted).write(folder)
    manifest = Manifest(
        format=folders.FORMAT,
        kind=kind,
        source=checkpoint.origin(network.match_label),
        text=replace(drafts.tokenizer.rules, languages=tuple(languages)),
        calibration=calibration,
        parity={"cpu": cpu, "cuda": gpu},
        checksums={},
    )
    return _seal(folder, manifest)


def _prior(checkpoint: Checkpoint, reference: Reference, built_in: Examples) -> Calibration:
    """Return the calibration of a model for which the user gives no labels."""
    if checkpoint.record:
        return checkpoint.record.calibration
    if checkpoint.is_default:
        return default.CALIBRATION
    if checkpoint.kind == "cross":
        return UNCALIBRATED
    cosines = reference.raw[: len(built_in.pairs)]
    return fitting.first_guess(cosines, built_in.pairs, built_in.labels)


def _candidates(
    network: Network, drafts: Drafts, pairs: list[Pair], domain: list[Pair], quantize: bool
) -> Iterator[tuple[Recipe, Graph, Graph]]:
    """Yield what could be shipped, fastest first.

    Each is a recipe, its graph, and a graph with float products on the same stored weights.
    """
    if not quantize:
        yield Recipe("float32"), network.graph, network.graph
        return
    # Most of the pairs stay unmeasured, for the check.
    measured = pairs[::3] + domain + examples.unusual_pairs(pairs[::5])
    quantizer = network.quantizer(lambda graph: drafts.outputs(graph, measured))
    for recipe in int8_recipes(quantizer, drafts, pairs):
        kept = recipe.kept_in_float
        yield (
            recipe,
            quantizer.rewrite(kept, recipe.activation_scales),
            quantizer.rewrite(kept, None),
        )


def _for_gpu(
    in_float: Graph, drafts: Drafts, reference: Reference, calibration: Calibration
) -> tuple[Graph, Parity] | None:
    """Return the GPU's graph, in fp16 unless that strays. It is checked on the CPU."""
    with suppress(QmError):  # It may overflow.
        raw = drafts.raw(for_gpu(in_float, "rounded"), reference.pairs)
        if parity := reference.compare(raw, calibration, Recipe("float16")):
            return for_gpu(in_float, "float16"), parity
    graph = for_gpu(in_float, "float32")
    parity = reference.compare(drafts.raw(graph, reference.pairs), calibration, Recipe("float32"))
    return (graph, parity) if parity else None
