"""The cross-encoder, ERNIE included: both questions in one input, and one logit."""

from collections.abc import Sequence

from torch import Tensor

from qmkit.scoring.scorer import Pair
from qmkit.train.models.common import Output, PairModel, by_logits


class Cross(PairModel):
    """Its encoder is one of transformers' sequence classifiers, and is saved as such."""

    def forward(self, pairs: Sequence[Pair], labels: Tensor | None = None) -> Output:
        """Return each pair's log-odds."""
        batch, model = [self.tokens(pair) for pair in pairs], self.encoder.model
        if not self.encoder.packs:
            return by_logits(model(**self.encoder.padded_inputs(batch)).logits, labels)
        states, _ = self.encoder(batch, first_only=True)
        if model.base_model.pooler is not None:  # RoBERTa's classifier does its own pooling.
            states = model.dropout(model.base_model.pooler(states))
        return by_logits(model.classifier(states), labels)
