"""An unfinished run on disk, from which ``--resume`` goes on as if it had never stopped."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import msgspec
import torch
from msgspec import Struct, field
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from qmkit.errors import InputError, QmError
from qmkit.export.weights import Floats
from qmkit.train.workspace import read_notes


class Progress(Struct):
    """How far a run has come."""

    step: int = 0
    aucs: dict[int, float] = field(default_factory=dict)
    """On the held-out pairs, by step."""

    @property
    def checks_since_best(self) -> int:
        """How many checks have passed without a new best."""
        values = list(self.aucs.values())
        return len(values) - 1 - values.index(max(values)) if values else 0


class State:
    """The weights, the optimizer and the best weights so far. Randomness follows from the step."""

    def __init__(
        self, path: Path, job: dict[str, Any], weights: dict[str, Tensor], optimizer: Any
    ) -> None:
        self.progress = Progress()
        self._path, self._job, self._weights, self._optimizer = path, job, weights, optimizer
        self._best: dict[str, Tensor] = {}

    def keep_as_best(self, raw: Floats) -> None:
        """Remember the present weights, and their outputs on the held-out pairs."""
        self._best = {name: w.detach().to("cpu", copy=True) for name, w in self._weights.items()}
        self._best["raw"] = torch.from_numpy(raw)

    def return_to_best(self) -> Floats:
        """Put the remembered weights back, and return their outputs."""
        self._put(self._best)
        return self._best["raw"].numpy()

    def _put(self, values: dict[str, Tensor]) -> None:
        for name, weight in self._weights.items():
            weight.data.copy_(values[name])

    def save(self) -> None:
        """Replace the file in one step, so that a kill leaves the old one or the new."""
        parts = {"now": self._weights, "best": self._best, **self._optimizer.state_dict()["state"]}
        tensors = {f"{part}/{k}": v.detach() for part, own in parts.items() for k, v in own.items()}
        notes = {"job": self._job, "progress": self.progress}
        draft = self._path.with_suffix(".draft")
        try:
            save_file(
                tensors, draft, {k: msgspec.json.encode(v).decode() for k, v in notes.items()}
            )
        except SafetensorError as error:
            draft.unlink(missing_ok=True)
            raise QmError(
                f"cannot write {draft} ({error}); free some space, then --resume"
            ) from error
        draft.replace(self._path)

    def load(self) -> None:
        """Read the file, if there is one."""
        if not self._path.exists():
            return
        self.progress = msgspec.convert(read_notes(self._path)["progress"], Progress, str_keys=True)
        parts: defaultdict[str, dict[str, Tensor]] = defaultdict(dict)
        for key, tensor in load_file(self._path).items():
            part, _, name = key.partition("/")
            parts[part][name] = tensor.clone()  # The file is mapped, and will be replaced.
        now, self._best = parts.pop("now", {}), parts.pop("best", {})
        if {k: v.shape for k, v in now.items()} != {k: v.shape for k, v in self._weights.items()}:
            raise InputError(f"{self._path} does not fit this base; start anew with --force")
        self._put(now)
        moments = {int(number): values for number, values in parts.items()}
        self._optimizer.load_state_dict({**self._optimizer.state_dict(), "state": moments})
