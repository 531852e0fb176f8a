"""What a teacher makes of the lessons. It runs in int8, once, and its outputs are kept on disk."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save

from qmkit.atomic import whole_file
from qmkit.export.pipeline import export
from qmkit.export.weights import Floats
from qmkit.progress import progress_bar
from qmkit.scoring.batches import pair_windows
from qmkit.scoring.matcher import Matcher
from qmkit.scoring.scorer import Pair
from qmkit.train.data import digest


class Outputs(NamedTuple):
    """A model's cosines or log-odds and, from a sentence encoder, a vector for each of `rows`."""

    held_out: Floats
    lessons: Floats
    vectors: NDArray[np.float16]


def rows(lessons: Sequence[Pair]) -> dict[str, int]:
    """Number the distinct questions."""
    texts = dict.fromkeys(text for pair in lessons for text in pair)
    return {text: row for row, text in enumerate(texts)}


class Asker(NamedTuple):
    """Puts the same pairs to any model."""

    lessons: Sequence[Pair]
    held_out: Sequence[Pair]
    device: str
    threads: int | None

    def outputs(self, source: str, stem: Path, match_label: str | None = None) -> Outputs:
        """Return a checkpoint's outputs from a file named for ``stem``, or else work them out."""
        # Resumed on other hardware, a run may mine slightly different pairs.
        path = stem.with_suffix(f".{digest(self.lessons, self.held_out)[:16]}.safetensors")
        if not path.exists():
            with tempfile.TemporaryDirectory(prefix=".tmp", dir=path.parent) as scratch:
                folder = Path(scratch, "model")
                export(source, folder, quantize=True, match_label=match_label)
                # torch may have a GPU where onnxruntime has none.
                device = "cpu" if self.device == "cpu" else "auto"
                found = self._ask(Matcher.load(folder, device=device, threads=self.threads))
            with whole_file(path) as stream:
                stream.write(save(found._asdict()))
        return Outputs(**load_file(path))

    def _ask(self, matcher: Matcher) -> Outputs:
        row_of, parts = rows(self.lessons), []
        table = np.empty((len(row_of), 0), np.float16)
        windows = list(pair_windows(self.lessons))
        found = matcher.run(windows, pair_vectors=False)
        with progress_bar(len(self.lessons), "Teacher") as advance:
            for window, (raw, vectors, *_) in zip(windows, found, strict=True):
                parts.append(raw)
                if vectors.size:
                    if not table.size:
                        table = np.zeros((len(row_of), vectors.shape[2]), np.float16)
                    present = np.array([[row_of[text] for text in pair] for pair in window])
                    table[present[~np.isnan(raw)]] = vectors
                advance(len(window))
        return Outputs(matcher.score(self.held_out, raw=True), np.concatenate(parts), table)
