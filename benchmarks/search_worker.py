"""One contestant of search or dedup: ``python search_worker.py FOLDER BACKEND``.

Each line of input is a JSON request with a ``job`` and its arguments, and gets one in reply.
"""

import json
import os
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np


class Ours:
    """qmkit, through its public functions."""

    def __init__(self, folder: Path) -> None:
        from qmkit import Matcher

        self._matcher = Matcher.load(folder, device="cpu")

    def index(self, saved: str, **_: Any) -> None:
        """Open the FAQ."""
        from qmkit import Index

        self._index = Index.load(self._matcher, saved)

    def search(self, texts: list[str], **_: Any) -> list[list[int]]:
        """Return each query's ten best rows."""
        return [[hit.row for hit in hits] for hits in self._index.search(texts, 10)]

    def dedup(self, texts: list[str], **_: Any) -> list[int]:
        """Return each question's group."""
        from qmkit import deduplicate

        return deduplicate(self._matcher, texts).group.tolist()


class Peer:
    """sentence-transformers, the way that it documents."""

    def __init__(self, folder: Path, backend: str) -> None:
        import peers

        self._model = peers.open_model(folder, "sentence", backend)

    def _encode(self, texts: list[str], batch: int) -> Any:
        options = {"convert_to_tensor": True, "normalize_embeddings": True}
        return self._model.encode(texts, batch_size=batch, **options)

    def index(self, texts: list[str], batch: int, **_: Any) -> None:
        """Encode the FAQ."""
        self._corpus = self._encode(texts, batch)

    def search(self, texts: list[str], batch: int) -> list[list[int]]:
        """Return each query's ten best rows. With unit vectors, a dot product is its fastest."""
        from sentence_transformers import util

        found = util.semantic_search(
            self._encode(texts, batch), self._corpus, top_k=10, score_function=util.dot_score
        )
        return [[hit["corpus_id"] for hit in hits] for hits in found]

    def dedup(self, texts: list[str], batch: int, cosines: list[float]) -> list[list[int]]:
        """Return each question's group at each threshold. Like qmkit, it links ten nearest."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components
        from sentence_transformers import util

        mined = util.paraphrase_mining(
            self._model, texts, batch_size=batch, top_k=10, max_pairs=10 * len(texts)
        )
        scores, *ends = np.array(mined).T
        ends, shape = np.array(ends, np.int64), (len(texts), len(texts))
        graphs = (coo_array((scores[scores >= c], ends[:, scores >= c]), shape) for c in cosines)
        return [connected_components(graph, directed=False)[1].tolist() for graph in graphs]


class SemHashPeer:
    """SemHash, with a static model of its own or with a sentence encoder."""

    def __init__(self, model: Path, *, static: bool) -> None:
        self._static, self._model = static, None
        if static:
            from model2vec import StaticModel

            with suppress(OSError):  # The table then says that the model could not be had.
                self._model = StaticModel.from_pretrained(str(model))
        else:
            import peers

            self._model = peers.open_model(model, "sentence", "torch")

    def has_model(self, **_: Any) -> bool:
        """Tell whether its model could be downloaded."""
        return self._model is not None

    def dedup(self, texts: list[str], batch: int, cosines: list[float]) -> list[list[int]]:
        """Return each question's group at each threshold, of which the lowest comes first."""
        from semhash import SemHash

        if self._static:
            index = SemHash.from_records(texts, model=self._model)
        else:  # On its own it would leave the encoder at its default batch size.
            vectors = self._model.encode(texts, batch_size=batch)
            index = SemHash.from_embeddings(vectors, texts, self._model)
        result, groups, places = None, [], {text: at for at, text in enumerate(texts)}
        for cosine in cosines:
            if result is None:
                result = index.self_deduplicate(cosine)
            else:
                result.rethreshold(cosine)
            heads = {each.record: each.duplicate_of for each in result.filtered}
            groups.append([places[heads.get(text, text)] for text in texts])
        return groups


class CosinePeer:
    """sentence-transformers, which takes the label of the nearest wording."""

    def __init__(self, model: Path) -> None:
        self._name = str(model)

    def load(self, **_: Any) -> None:
        """Open the base model, which is no part of learning."""
        from sentence_transformers import SentenceTransformer

        self._model = SentenceTransformer(self._name)

    def learn(self, examples: list[list[str]], batch: int) -> None:
        """Encode the wordings."""
        texts, self._labels = zip(*examples, strict=True)
        self._vectors = self._model.encode(list(texts), batch_size=batch, normalize_embeddings=True)

    def classify(self, texts: list[str], batch: int) -> list[tuple[str, float]]:
        """Return each query's label and its score."""
        queries = self._model.encode(texts, batch_size=batch, normalize_embeddings=True)
        return _best(queries @ self._vectors.T, self._labels)


class SetFitPeer(CosinePeer):
    """SetFit, with 20 iterations of pair sampling, and otherwise its defaults."""

    def load(self, **_: Any) -> None:
        """Open the base model."""
        from setfit import SetFitModel

        self._model = SetFitModel.from_pretrained(self._name)

    def learn(self, examples: list[list[str]], **_: Any) -> None:
        """Tune the base, and fit a logistic regression on it."""
        from datasets import Dataset
        from setfit import Trainer, TrainingArguments

        texts, labels = map(list, zip(*examples, strict=True))
        wordings = Dataset.from_dict({"text": texts, "label": labels})
        with TemporaryDirectory() as folder:
            arguments = TrainingArguments(
                folder, num_iterations=20, save_strategy="no", report_to="none"
            )
            Trainer(self._model, arguments, train_dataset=wordings).train()

    def classify(self, texts: list[str], batch: int) -> list[tuple[str, float]]:
        """Return each query's label and its probability."""
        chances = self._model.predict_proba(texts, batch_size=batch, as_numpy=True)
        return _best(chances, self._model.model_head.classes_.tolist())


def _best(scores: Any, labels: Sequence[str]) -> list[tuple[str, float]]:
    return [(labels[row.argmax()], float(row.max())) for row in scores]


def main() -> None:
    """Answer requests until the input ends."""
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Libraries print what they like.
    folder, backend = Path(sys.argv[1]), sys.argv[2]
    if backend.startswith("semhash"):
        worker = SemHashPeer(folder, static=backend == "semhash-static")
    elif backend in ("cosine", "setfit"):
        worker = (CosinePeer if backend == "cosine" else SetFitPeer)(folder)
    else:
        worker = Ours(folder) if backend == "qmkit" else Peer(folder, backend)
    for request in map(json.loads, sys.stdin):
        job, start = getattr(worker, request.pop("job")), time.perf_counter()
        found = job(**request)
        reply = {"seconds": time.perf_counter() - start, "found": found}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
