"""Loading a model folder."""

from pathlib import Path

import numpy as np

from qmkit.errors import ModelError
from qmkit.model.manifest import (
    GRAPHS,
    MIXED_GRAPH,
    PAIR_GRAPH,
    WEIGHTS,
    Manifest,
    read_manifest,
    small_files,
    verify_files,
)
from qmkit.scoring import cores
from qmkit.scoring.encoder import Encoder
from qmkit.scoring.lone import Lone
from qmkit.scoring.scorer import Scorer
from qmkit.scoring.session import open_session
from qmkit.scoring.spare import Spare
from qmkit.text.tokenizer import Tokenizer


class Model(Scorer):
    """A model folder that has been checked and loaded. One ``beside`` another shares its threads.

    Attributes:
        folder: The model folder in use.
        manifest: What that folder holds.
        threshold: A score of this or more is a match.
        device: ``cpu`` or ``cuda``.
        device_note: The device, with the reason if ``auto`` passed over CUDA.
        threads: How many batches run at once.
    """

    def __init__(
        self,
        folder: Path,
        device: str,
        threads: int,
        beside: Model | None = None,
        *,
        mapped: bool = True,
    ) -> None:
        self.folder = folder
        self._mapped: bool = beside._mapped if beside else mapped
        self.manifest: Manifest = read_manifest(folder)
        verify_files(folder, self.manifest, small_files(folder, self.manifest))
        with cores.beside(threads, verify_files, folder, self.manifest, [WEIGHTS]) as verifying:
            tokenizer = Tokenizer(folder, self.manifest.text)
        verifying.result()
        file = folder / WEIGHTS
        weights = np.memmap(file, np.uint8, "r") if self._mapped else np.fromfile(file, np.uint8)
        # Left to map the file itself, onnxruntime lets go of the parts that it has packed.
        session, self.device_note = open_session(folder, device, None if self._mapped else weights)
        lone, mixed, on_cpu = None, None, session.device == "cpu"
        if on_cpu and self.manifest.kind == "cross":
            lone = Lone(Spare(folder / GRAPHS["cpu"], weights), inputs=1)
        elif on_cpu and PAIR_GRAPH in self.manifest.checksums:
            lone = Lone(Spare(folder / PAIR_GRAPH, weights), inputs=2)
        if on_cpu and MIXED_GRAPH in self.manifest.checksums:
            mixed = Spare(folder / MIXED_GRAPH, weights)
        shared = beside._encoder if beside else None
        encoder = Encoder(tokenizer, session, threads, shared, lone, mixed)
        super().__init__(self.manifest.kind, encoder, self.manifest.calibration)
        self.threshold = self.manifest.calibration.threshold
        self.device = encoder.device
        self.threads = encoder.threads
        self.check_unchanged()

    def check_unchanged(self) -> None:
        """Refuse to go on with parts of two models, after reading files of the folder."""
        if read_manifest(self.folder) != self.manifest:
            raise ModelError(f"the model in {self.folder} was replaced as it loaded; load it again")
