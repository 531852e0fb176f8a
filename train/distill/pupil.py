"""A siamese student that also learns its guide's vectors."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import cosine_similarity

from qmkit.scoring.scorer import Pair
from qmkit.train.models.common import Output, by_cosines, encode_once
from qmkit.train.models.siamese import Siamese

_VECTORS, _COSINES, _RANKING = 4, 10, 0.25
"""The weights of the three losses."""


class Pupil(Siamese):
    """A vector says far more about a question than a score says about a pair."""

    def __init__(self, model: Siamese, rows: dict[str, int], vectors: NDArray[np.float16]) -> None:
        super().__init__(model.encoder, model.tokenizer, first_token=model.first_token)
        self._rows, self._vectors = rows, vectors

    def forward(self, pairs: Sequence[Pair], labels: Tensor | None = None) -> Output:
        """Return each pair's cosine. With labels, the pairs must be among the lessons."""
        if labels is None:
            return super().forward(pairs)
        sides = encode_once(pairs, self.embed)
        cosines, ranking = by_cosines(*sides, labels)
        assert ranking is not None
        rows = np.array([[self._rows[text] for text in pair] for pair in pairs])
        wanted = torch.from_numpy(self._vectors[rows.T]).to(cosines.device, torch.float32)
        vectors = 1 - cosine_similarity(torch.stack(sides), wanted, dim=2).mean()
        errors = (cosines - cosine_similarity(*wanted)).square().mean()
        return Output(cosines, _VECTORS * vectors + _COSINES * errors + _RANKING * ranking)
