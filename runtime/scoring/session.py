"""The one wrapper around onnxruntime: choosing a device, and running a graph on it."""

import importlib.util
import math
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qmkit.errors import QmError
from qmkit.model.manifest import GRAPHS, WEIGHTS
from qmkit.text.arrays import SHAPES, SIDES, Integers, input_arrays, mixed_arrays, sided_arrays
from qmkit.text.tokenizer import Tokens

Weights = NDArray[np.uint8]

_CUDA = "CUDAExecutionProvider"
_CPU = "CPUExecutionProvider"
_OUT_OF_MEMORY = re.compile(
    "Failed to allocate memory|is smaller than requested bytes|out of memory|ALLOC_FAILED|bad_alloc"
)
"""As onnxruntime's arena, CUDA, cuBLAS or cuDNN, and C++ say it."""


def import_onnxruntime() -> ModuleType:
    """Return onnxruntime, refusing an installation that has none or two."""
    spec = importlib.util.find_spec("onnxruntime")
    if spec is None or spec.origin is None:
        raise QmError("onnxruntime is not installed; install qmkit with its [cpu] or [gpu] extra")
    site = Path(spec.origin).parent.parent
    if any(site.glob("onnxruntime-*.dist-info")) and any(site.glob("onnxruntime_gpu-*.dist-info")):
        raise QmError(
            "onnxruntime and onnxruntime-gpu are both installed and overwrite each other; run "
            "'pip uninstall onnxruntime onnxruntime-gpu', then install the [cpu] or [gpu] extra"
        )
    return importlib.import_module("onnxruntime")


def load_graph(
    graph: Path | bytes,
    device: str = "cpu",
    optimize: bool = True,
    weights: Weights | None = None,
    cores: int = 1,
) -> Any:
    """Return onnxruntime's own session. On one core, it runs on the calling thread."""
    ort = import_onnxruntime()
    options = ort.SessionOptions()
    options.intra_op_num_threads = cores
    # Its threads wait for the next operator at the ready, but not for the next call.
    options.add_session_config_entry("session.intra_op.spin_duration_us", "100")
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.log_severity_level = 4
    # Plans are kept per input shape, and ours vary without end.
    options.enable_mem_pattern = False
    levels = ort.GraphOptimizationLevel
    options.graph_optimization_level = (
        levels.ORT_ENABLE_EXTENDED if optimize else levels.ORT_DISABLE_ALL
    )
    if weights is not None:
        options.add_session_config_entry(
            "session.use_external_initializer_file_buffers_directly", "1"
        )
        options.add_external_initializers_from_files_in_memory([WEIGHTS], [weights], [len(weights)])
    session = ort.InferenceSession(
        graph,
        options,
        providers=[_CUDA, _CPU] if device == "cuda" else [_CPU],
        # The CPU's fused kernel takes five times as long as Add and LayerNormalization do.
        disabled_optimizers=[] if device == "cuda" else ["SkipLayerNormFusion"],
        enable_fallback=False,
    )
    if device == "cuda" and _CUDA not in session.get_providers():
        raise QmError("its libraries did not load")
    return session


class Session:
    """A graph on one device. Calls may overlap, and share its ``cores``.

    Without ``weights``, it maps the file that lies beside the graph.
    """

    def __init__(
        self,
        graph: Path | bytes,
        device: str = "cpu",
        *,
        optimize: bool = True,
        weights: Weights | None = None,
        cores: int = 1,
    ) -> None:
        self._weights = weights  # onnxruntime only points into them.
        self._session = load_graph(graph, device, optimize, weights, cores)
        self.device = device
        self._too_large = math.inf  # In tokens.
        self._output = self._session.get_outputs()[0].name
        names = [declared.name for declared in self._session.get_inputs()]
        self._inputs = {name.removesuffix(SIDES[0]) for name in names}
        self._arrays: Callable[..., dict[str, Integers]] = input_arrays
        if SHAPES in names:
            self._arrays = mixed_arrays
        elif names[0].endswith(SIDES):
            self._arrays = sided_arrays

    def run(self, batch: Sequence[Tokens], second_segment: int) -> NDArray[np.float32]:
        """Return a row of output for each input. Only some graphs take several lengths.

        A batch that the memory cannot hold is halved, as are any later ones of its size.
        """
        size, half = len(batch) * len(batch[0].ids), len(batch) // 2
        can_halve = half and self._arrays is not sided_arrays
        if not can_halve or size < self._too_large:
            if (output := self._attempt(self.feed(batch, second_segment))) is not None:
                return output
            if not can_halve:
                raise QmError(
                    f"the {self.device} has too little memory for even one input; free some"
                    + ", or use --device cpu" * (self.device == "cuda")
                )
            self._too_large = min(self._too_large, size)
        return np.concatenate([self.run(p, second_segment) for p in (batch[:half], batch[half:])])

    def _attempt(self, feed: dict[str, Integers]) -> NDArray[np.float32] | None:
        """Return the checked output, or None if the memory ran out."""
        try:
            output = self.compute(feed)
        except Exception as error:  # onnxruntime's errors share no narrower base.
            if _OUT_OF_MEMORY.search(str(error)):
                return None
            raise QmError(f"the model failed on the {self.device}: {error}") from error
        if not np.isfinite(output).all():
            raise QmError(f"the model gave NaN or infinity on the {self.device}; export it again")
        return output

    def feed(self, batch: Sequence[Tokens], second_segment: int) -> dict[str, Integers]:
        """Return the graph's inputs for a batch."""
        return self._arrays(batch, second_segment, self._inputs)

    def compute(self, feed: dict[str, Integers]) -> NDArray[np.float32]:
        """Call onnxruntime, and do nothing else."""
        if self.device == "cpu":
            return np.asarray(self._session.run(None, feed)[0])
        binding = self._session.io_binding()
        for name, array in feed.items():
            binding.bind_cpu_input(name, array)
        # Only the ids go to the GPU, and only the pooled rows come back.
        binding.bind_output(self._output, "cpu")
        self._session.run_with_iobinding(binding)
        return np.asarray(binding.copy_outputs_to_cpu()[0])


def open_session(folder: Path, device: str, weights: Weights | None) -> tuple[Session, str]:
    """Open a model folder's graph for ``auto``, ``cpu`` or ``cuda``, and say what was chosen."""
    choice = "cpu"
    if device != "cpu":
        ort = import_onnxruntime()
        try:
            if _CUDA not in ort.get_available_providers():
                raise QmError("onnxruntime-gpu is not installed")
            with redirect_stdout(sys.stderr):  # It prints its complaints among our results.
                ort.preload_dlls()
            return Session(folder / GRAPHS["cuda"], "cuda", weights=weights), "cuda"
        except Exception as error:  # As above.
            reason = " ".join(str(error).split())
            if device == "cuda":
                raise QmError(
                    f"CUDA cannot be used: {reason}; install the [gpu] extra and an NVIDIA "
                    "driver, or use --device cpu"
                ) from error
            choice = f"cpu (no CUDA: {reason})"
    return Session(folder / GRAPHS["cpu"], weights=weights), choice
