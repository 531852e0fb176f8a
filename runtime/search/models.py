"""The one or two models behind a search."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from qmkit.errors import ModelError
from qmkit.model import default
from qmkit.model.manifest import GRAPHS, WEIGHTS
from qmkit.progress import Progress, no_progress
from qmkit.scoring.batches import in_windows
from qmkit.scoring.matcher import Matcher
from qmkit.scoring.nearest import Vectors


class Identity(msgspec.Struct, frozen=True):
    """What ties a saved index to a model."""

    name: str
    network: str
    """A hash of all that its outputs depend on."""
    curves: str

    @classmethod
    def of(cls, matcher: Matcher) -> Identity:
        """Describe a loaded model."""
        manifest = matcher.manifest
        files = [manifest.checksums[n] for n in (WEIGHTS, GRAPHS["cpu"], manifest.text.tokenizer)]
        network, curves = (
            hashlib.sha256(msgspec.json.encode(part)).hexdigest()
            for part in ((files, manifest.text), manifest.calibration)
        )
        return cls(manifest.source.name, network, curves)

    def succeeds(self, earlier: Identity) -> bool:
        """Tell whether both are one network, or builds of the default, which no user chooses."""
        return self.network == earlier.network or self.name == earlier.name == default.NAME


class Encoded(NamedTuple):
    """What a retriever made of some questions."""

    vectors: Vectors
    foreign: NDArray[np.bool_]
    cut: int


class Models:
    """A matcher, and the sentence encoder that finds its candidates.

    Attributes:
        matcher: What decides. It does not use GML, in which pairs would sway each other.
        retriever: The matcher itself, unless that reads pairs.
        reranks: Whether it does.
    """

    def __init__(self, matcher: Matcher, retriever: Matcher | None = None) -> None:
        self.matcher = matcher.without_gml()
        self.reranks = matcher.manifest.kind == "cross"
        if retriever and not self.reranks:
            raise ModelError("a sentence encoder finds its own candidates; leave the retriever out")
        if self.reranks and not retriever:
            retriever = Matcher.load("default", device=matcher.device, threads=matcher.threads)
        self.retriever = retriever or self.matcher
        if self.retriever.manifest.kind != "sentence":
            raise ModelError(
                f"the retriever in {self.retriever.folder} reads pairs, and so has no vector for "
                "a question; use a siamese model, or 'default'"
            )

    def identities(self) -> tuple[Identity, Identity]:
        """Describe the matcher and the retriever."""
        return Identity.of(self.matcher), Identity.of(self.retriever)

    def width(self) -> int:
        """Return the length of a vector."""
        return int(self.encode(["?"], no_progress).vectors.shape[1])

    def encode(self, texts: Sequence[str], progress: Progress, *, rounded: bool = True) -> Encoded:
        """Encode one or more questions, by default to the half precision that an index stores."""
        vectors, foreign, done, cut = np.empty((0, 0), np.float32), [], 0, 0
        with progress(len(texts), "Encoding") as advance:
            for part in self.retriever.embed(in_windows(texts, len), repeats=False):
                if not done:
                    vectors = np.empty((len(texts), part.vectors.shape[1]), np.float32)
                end = done + len(part.texts)
                vectors[done:end] = part.vectors.astype(np.float16) if rounded else part.vectors
                foreign.append(part.foreign)
                done, cut = end, cut + part.cut
                advance(len(part.texts))
        return Encoded(vectors, np.concatenate(foreign), cut)
