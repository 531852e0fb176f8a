"""``Matcher``: the one way from pairs to scores, which every interface uses."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qmkit.errors import InputError
from qmkit.gml.options import GmlOptions
from qmkit.model.conflict_weights import describe
from qmkit.model.default import load_default
from qmkit.progress import Advance
from qmkit.scoring.checks import checked_windows
from qmkit.scoring.cores import allowed_cores
from qmkit.scoring.model import Model
from qmkit.scoring.scorer import Pair, Scored

if TYPE_CHECKING:
    from qmkit.gml.labelled import Labelled, Source
    from qmkit.gml.refiner import Refiner


class _Factors(NamedTuple):
    scores: NDArray[np.float32]
    known: NDArray[np.bool_]
    shares: dict[str, NDArray[np.float32]]


class Explanation(_Factors):
    """Why some pairs scored as they did. It unpacks into its first three attributes.

    Attributes:
        scores: The score of each pair.
        known: Which pairs are in GML's evidence, and keep their labels.
        shares: With GML, by factor. For any other pair, they add up to the score's log-odds.
        conflicts: The kinds of conflict in each pair, such as "number+name", or "".
    """

    conflicts: list[str]


class Matcher(Model):
    """Scores pairs of questions. Threads may share one.

    Attributes:
        refiner: What scores by GML, if that is in use.
    """

    refiner: Refiner | None = None

    @classmethod
    def load(
        cls,
        model: str | os.PathLike[str],
        *,
        device: str = "auto",
        threads: int | None = None,
        gml: bool | GmlOptions = False,
        evidence: Source | None = None,
        mapped: bool = False,
    ) -> Matcher:
        """Open a model folder, or ``"default"``, which is built on first use.

        Args:
            model: A folder that ``qm-export`` made, or the word ``default``.
            device: ``auto``, ``cpu`` or ``cuda``.
            threads: CPU cores to use; by default, all that the process is allowed.
            gml: Refine scores by gradual machine learning, perhaps with these options.
            evidence: A file of labelled pairs, or (a, b, label) tuples, for GML to use in place
                of the folder's. It implies ``gml``.
            mapped: Map the weights' file rather than read it. Processes then share that memory,
                but writing over the file kills them.

        Raises:
            InputError: The folder is missing, damaged or from a newer qmkit; or GML has no
                evidence, or bad evidence.
            QmError: The device cannot be had, or the default model cannot be built.
        """
        if device not in ("auto", "cpu", "cuda"):
            raise InputError(f"unknown device {device!r}; use auto, cpu or cuda")
        if threads is not None and threads < 1:
            raise InputError(f"threads must be 1 or more, not {threads}")
        if not isinstance(gml, bool | GmlOptions):
            raise InputError("gml is True, False or GmlOptions; labelled pairs go in evidence")
        labelled = None
        if evidence is not None:
            from qmkit.gml.labelled import read_source

            labelled = read_source(evidence)
        cores = threads or allowed_cores()
        if model == "default":
            matcher = load_default(lambda folder: cls(folder, device, cores, mapped=mapped))
        else:
            matcher = cls(Path(model).expanduser(), device, cores, mapped=mapped)
        if gml or labelled:
            matcher.use_gml(labelled, GmlOptions() if isinstance(gml, bool) else gml)
        return matcher

    def use_gml(
        self,
        labelled: Sequence[Labelled] | None,
        options: GmlOptions,
        advance: Advance | None = None,
    ) -> Refiner:
        """Finish loading, for GML on these pairs or else on the folder's evidence."""
        from qmkit.gml.opening import open_refiner  # Plain scoring need not wait for its imports.

        # With itself, there would be a cycle, and its memory would wait for the collector.
        self.refiner = open_refiner(copy(self), labelled, options, advance)
        self.threshold = self.refiner.threshold
        return self.refiner

    def without_gml(self) -> Matcher:
        """Return a twin whose scores are the model's own."""
        twin = copy(self)
        twin.refiner, twin.threshold = None, self.manifest.calibration.threshold
        return twin

    @property
    def conflict_weights(self) -> Mapping[str, float]:
        """The weights that were learned for the conflicts, from GML's evidence if it is in use."""
        return self.refiner.conflicts if self.refiner else self.manifest.calibration.conflicts

    def stream(
        self, windows: Iterable[Sequence[Pair]], *, raw: bool = False, explain: bool = False
    ) -> Iterator[Scored]:
        """Score one list of checked pairs after another, reading ahead."""
        if self.refiner:
            return self.refiner.stream(windows, raw=raw, explain=explain)
        return super().stream(windows, raw=raw)

    def explain(self, pairs: Iterable[Sequence[str]], *, columns: str | None = None) -> Explanation:
        """Score pairs, and return their conflicts and, with GML, each factor's share."""
        parts = list(self.stream(list(checked_windows(pairs, columns)) or [[]], explain=True))

        def joined(name: str) -> NDArray[Any]:
            return np.concatenate([getattr(part, name) for part in parts])

        scores = joined("scores")
        if self.refiner:
            shares = dict(zip(self.refiner.factors, joined("shares").T, strict=True))
            explanation = Explanation(scores, joined("known"), shares)
        else:
            explanation = Explanation(scores, np.zeros(len(scores), np.bool_), {})
        explanation.conflicts = list(map(describe, joined("findings").tolist()))
        return explanation
