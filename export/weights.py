"""Reading a checkpoint's tensors as float32, without running any of its code."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  Teaches numpy bfloat16.
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from qmkit.errors import InputError, QmError
from qmkit.export.checkpoint import read_json

Floats = NDArray[np.float32]

_OLD_SUFFIXES = {"gamma": "weight", "beta": "bias"}


class Weights(dict[str, Floats]):
    """Tensors by name."""

    def __missing__(self, name: str) -> Floats:
        raise InputError(f"the checkpoint lacks {name}; its config.json does not fit its weights")


def read_weights(folder: Path) -> Weights:
    """Read a folder's safetensors or, failing those, its ``.bin`` files, sharded or not."""
    for name, read in ("model.safetensors", _read_safetensors), ("pytorch_model.bin", _read_bin):
        shards = read_json(folder / f"{name}.index.json").get("weight_map", {}).values()
        paths = [folder / Path(shard).name for shard in sorted(set(shards)) or [name]]
        if all(path.is_file() for path in paths):
            weights = Weights()
            for key, tensor in (entry for path in paths for entry in read(path)):
                stem, dot, suffix = key.rpartition(".")
                key = stem + dot + _OLD_SUFFIXES.get(suffix, suffix)
                weights[key] = np.asarray(tensor, np.float32)
                if not np.isfinite(weights[key]).all():
                    raise InputError(f"{key} in {folder} holds NaN or infinity; train it again")
            return weights
    raise InputError(f"{folder} has no whole model.safetensors or pytorch_model.bin; add it")


def _read_safetensors(path: Path) -> Iterator[tuple[str, Any]]:
    try:
        with safe_open(path, framework="numpy") as file:
            yield from ((key, file.get_tensor(key)) for key in file.keys())  # noqa: SIM118
    except SafetensorError as error:
        raise InputError(f"{path} is damaged ({error}); download or save it again") from error


def _read_bin(path: Path) -> Iterator[tuple[str, Any]]:
    try:
        import torch
    except ImportError as error:
        raise QmError(f"reading {path.name} needs torch; install the [train] extra") from error
    try:
        tensors = torch.load(path, map_location="cpu", weights_only=True)
        yield from ((key, tensor.detach().float().numpy()) for key, tensor in tensors.items())
    except Exception as error:  # Unpickling can raise anything.
        raise InputError(
            f"{path} is damaged or holds more than tensors; save the model as safetensors"
        ) from error
