"""What GML keeps of labelled pairs, in memory and in a model folder. None of it is text."""

from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from qmkit.gml.chains import Chains
from qmkit.gml.checks import check_stored
from qmkit.gml.factors import Floats, Layout
from qmkit.gml.keywords import Vocabulary
from qmkit.gml.options import Settings
from qmkit.gml.space import Space
from qmkit.model import conflict_weights
from qmkit.model.manifest import (
    EVIDENCE,
    EVIDENCE_ARRAYS,
    FORMAT,
    DamagedModelError,
    read_versioned,
    write_json,
)


class Summary(Struct, frozen=True):
    """The part of the evidence that people can read."""

    format: int
    settings: Settings
    encoders: int
    spaces: tuple[int, ...]
    """The encoders that have pair vectors."""
    languages: tuple[str, ...]
    """Those with enough pairs to learn from. Other pairs have only similarities and chains."""
    pairs: int
    learned_from: int
    conflicts: conflict_weights.Weights | None = None
    """Evidence of format 4 has none, and takes the model's."""

    def __str__(self) -> str:
        encoders = f", with {self.encoders} encoders" if self.encoders > 1 else ""
        learned = f"weights learned from {self.learned_from:,}"
        return f"GML: {self.pairs:,} pairs of evidence, {learned}{encoders}"


@dataclass(frozen=True)
class Cases:
    """The pairs that weights are learned from, and what was tallied over them."""

    labels: NDArray[np.int8]
    features: NDArray[np.float32]
    """Each pair's, as they would be were it not in the evidence."""
    bounds: Floats
    first_parameters: Floats
    worths: Floats
    """Those that the first estimate was made with."""
    expected: Floats
    """The first estimate of each label, from -1 to 1."""
    keyword_odds: Floats


@dataclass(frozen=True)
class Weights:
    """What is learned last, and again if the number of neighbours or of rounds is changed."""

    parameters: Floats
    threshold: Floats


@dataclass(frozen=True)
class Evidence:
    """Everything but the encoders that GML needs."""

    summary: Summary
    chains: Chains
    vocabulary: Vocabulary
    spaces: list[Space]
    cases: Cases

    @cached_property
    def layout(self) -> Layout:
        """The order of the factors."""
        return Layout(self.summary.encoders, self.summary.spaces)


def write_evidence(folder: Path, evidence: Evidence, weights: Weights) -> None:
    """Add the evidence's two files to a model folder."""
    parts: dict[str, Any] = {
        "chains": evidence.chains,
        "vocabulary": evidence.vocabulary,
        "cases": evidence.cases,
        "weights": weights,
        **{f"space{number}": space for number, space in enumerate(evidence.spaces)},
    }
    arrays = {
        f"{name}.{field.name}": np.ascontiguousarray(getattr(part, field.name))
        for name, part in parts.items()
        for field in fields(part)
    }
    (folder / EVIDENCE_ARRAYS).write_bytes(save(arrays))
    write_json(folder / EVIDENCE, evidence.summary)


def read_evidence(folder: Path, encoders: int) -> tuple[Evidence, Weights]:
    """Read the evidence of a folder whose checksums hold, and that has so many encoders."""
    summary = read_versioned(folder / EVIDENCE, Summary, FORMAT, DamagedModelError)
    try:
        arrays = load((folder / EVIDENCE_ARRAYS).read_bytes())
        check_stored(summary, encoders, arrays)
    except (SafetensorError, ValueError) as error:
        raise DamagedModelError(folder, f"its evidence does not fit together: {error}") from error

    def part[T: (Chains, Vocabulary, Space, Cases, Weights)](name: str, kind: type[T]) -> T:
        return kind(*(arrays[f"{name}.{field.name}"] for field in fields(kind)))

    spaces = [part(f"space{number}", Space) for number in range(len(summary.spaces))]
    chains, vocabulary = part("chains", Chains), part("vocabulary", Vocabulary)
    evidence = Evidence(summary, chains, vocabulary, spaces, part("cases", Cases))
    return evidence, part("weights", Weights)
