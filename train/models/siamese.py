"""The siamese matcher: one encoder, pooling and a cosine."""

from collections.abc import Sequence

from torch import Tensor

from qmkit.scoring.scorer import Pair
from qmkit.text.tokenizer import Tokenizer, Tokens
from qmkit.train.models.common import Output, PairModel, by_cosines, encode_once
from qmkit.train.models.encoder import Encoder
from qmkit.train.models.layers import mean_pool


class Siamese(PairModel):
    """Averages the token states, or takes the first if the base was trained that way."""

    def __init__(self, encoder: Encoder, tokenizer: Tokenizer, *, first_token: bool) -> None:
        super().__init__(encoder, tokenizer, None)
        self.first_token = first_token
        if encoder.packs:
            self.grouping = "questions"

    def embed(self, texts: list[str]) -> Tensor:
        """Return a vector for each normalized question."""
        return self.embed_tokens([self.tokens(text) for text in texts])

    def embed_tokens(self, batch: Sequence[Tokens]) -> Tensor:
        """Return the same for questions that are already tokenized."""
        states, present = self.encoder(batch, first_only=self.first_token)
        return states[:, 0].float() if self.first_token else mean_pool(states, present)

    def forward(self, pairs: Sequence[Pair], labels: Tensor | None = None) -> Output:
        """Return each pair's cosine."""
        return by_cosines(*encode_once(pairs, self.embed), labels)
