"""Running graphs that are not in a model folder yet, through the code that will score with them."""

import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from qmkit.export.graph import Graph, save_graphs
from qmkit.export.weights import Floats
from qmkit.model.calibration import UNCALIBRATED
from qmkit.model.manifest import Kind
from qmkit.scoring.cores import allowed_cores
from qmkit.scoring.encoder import Encoder
from qmkit.scoring.scorer import Pair, Scorer, network_inputs
from qmkit.scoring.session import Session
from qmkit.text.tokenizer import Tokenizer


class Drafts:
    """Runs graphs with one tokenizer, saving each in a scratch folder while it is in use."""

    def __init__(self, kind: Kind, tokenizer: Tokenizer, scratch: Path) -> None:
        self.kind = kind
        self.tokenizer = tokenizer
        self._scratch = scratch

    @contextmanager
    def _session(self, graph: Graph, *, optimize: bool = True) -> Iterator[Session]:
        with tempfile.TemporaryDirectory(dir=self._scratch, ignore_cleanup_errors=True) as folder:
            save_graphs(Path(folder), {"draft.onnx": graph})
            yield Session(Path(folder, "draft.onnx"), optimize=optimize)

    def raw(self, graph: Graph, pairs: Sequence[Pair], *, optimize: bool = True) -> Floats:
        """Return the cosine or the log-odds of each pair."""
        with self._session(graph, optimize=optimize) as session:
            encoder = Encoder(self.tokenizer, session, allowed_cores())
            return Scorer(self.kind, encoder, UNCALIBRATED).score(pairs, raw=True)

    def outputs(self, graph: Graph, pairs: Sequence[Pair], copies: int = 1) -> Floats:
        """Run a batch of copies of each pair, or of each question, and stack the outputs."""
        rules = self.tokenizer.rules
        items = [item for pair in pairs for item in network_inputs(self.kind, rules.prepare(pair))]
        inputs = [self.tokenizer.encode(item) for item in items]
        with self._session(graph) as session, ThreadPoolExecutor(allowed_cores()) as pool:
            segment = rules.template.second_segment
            batches = pool.map(lambda tokens: session.run([tokens] * copies, segment), inputs)
            return np.concatenate(list(batches))
