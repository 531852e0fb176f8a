"""What a ``qm_model`` stands for."""

import math
from collections.abc import Iterable, Sequence
from copy import copy
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from qmkit.errors import ModelError
from qmkit.gml.options import GmlOptions
from qmkit.model.manifest import EVIDENCE
from qmkit.scoring.matcher import Matcher

if TYPE_CHECKING:
    from qmkit.libqm.index_handle import IndexHandle


def _load(model: str, device: str, threads: int | None, *, mapped: bool = False) -> Matcher:
    try:
        return Matcher.load(model, device=device, threads=threads, mapped=mapped)
    except ModuleNotFoundError as error:
        if model != "default":
            raise
        raise ModelError(
            f"the default model cannot be built without {error.name}; in a folder from "
            "qm-bundle, load its model/ folder, or a copy of another as a retriever"
        ) from error
    except OSError as error:
        raise ModelError(f"cannot read the model in {model}: {error}") from error


class Handle:
    """One loaded model that scores with GML or without, and the fields of its ``qm_info``."""

    def __init__(
        self,
        model: str,
        *,
        device: str,
        threads: int,
        mapped: bool,
        evidence: str | None,
        skip_evidence: bool,
        gml: dict[str, Any],
    ) -> None:
        options = GmlOptions(**{name: value for name, value in gml.items() if value})
        labelled = None
        if evidence is not None:
            from qmkit.gml.labelled import read_source

            labelled = read_source(evidence)
        plain = _load(model, device, threads or None, mapped=mapped)
        self._plain, self._refined, manifest = plain, None, plain.manifest
        if labelled or (EVIDENCE in manifest.checksums and not skip_evidence):
            self._refined = copy(plain)
            self._refined.use_gml(labelled, options)
        # What loads on first use now does so before the first request, and before C registers its
        # exit handler, which has to run ahead of the libraries' own.
        for matcher in filter(None, (plain, self._refined)):
            matcher.warm_up()
        self.thresholds = plain.threshold, self._refined.threshold if self._refined else math.nan
        self.sizes = manifest.text.max_length, plain.threads
        precision = manifest.parity[plain.device].recipe.precision
        words = manifest.source.name, manifest.kind, precision, plain.device
        self.words = tuple(word.encode() for word in words)

    def open_index(self, path: str, retriever: Handle | None, **options: Any) -> IndexHandle:
        """Return what a ``qm_index`` stands for."""
        from qmkit.libqm.index_handle import IndexHandle  # Scoring need not wait for faiss.

        own, finder = self._plain, retriever._plain if retriever else None
        if not finder and own.manifest.kind == "cross":
            finder = _load("default", own.device, own.threads)
        return IndexHandle(own, finder, path, **options)

    def score(self, pairs: Iterable[Sequence[str]], gml: bool) -> NDArray[np.float32]:
        """Return what ``Matcher.score`` does."""
        matcher = self._refined if gml else self._plain
        if matcher is None:
            raise ModelError(
                "this model was loaded with no evidence for GML; set options.evidence, or store "
                "some with qm-export --gml or --evidence F"
            )
        return matcher.score(pairs)
