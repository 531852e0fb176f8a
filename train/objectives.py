"""What the training loop minimizes: a loss over labelled pairs, or over groups of wordings."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from qmkit.export.examples import Examples
from qmkit.export.weights import Floats
from qmkit.text.arrays import Integers
from qmkit.text.rules import Template
from qmkit.text.tokenizer import Tokens
from qmkit.train.batches import epoch_members, plan_epoch
from qmkit.train.mining import Groups
from qmkit.train.models.common import PairModel
from qmkit.train.models.siamese import Siamese
from qmkit.train.settings import Settings

_NEW_LAYER_RATE = 3
"""How much faster than a pretrained base the layers on top of it learn."""
_COSINE_SCALE = 6
"""At a higher scale a few wordings are soon fitted, and rank new queries less well."""
_GROUP_VECTOR_RATE = 1e-3
_TOKEN_DROPOUT = 0.2


class Objective(nn.Module):
    """A model, its training examples and their loss. Any weights of its own are not saved.

    Attributes:
        unit: What the examples are, in the plural.
        inputs: The normalized texts of each example.
        members: The positions of the examples that an epoch visits.
    """

    unit: str
    inputs: Sequence[tuple[str, ...]]
    members: Integers

    def __init__(self, model: PairModel, settings: Settings) -> None:
        super().__init__()
        self.model, self.settings = model, settings

    def plan(self, chance: np.random.Generator) -> list[Integers]:
        """Return the batches of an epoch."""
        raise NotImplementedError

    def count_tokens(self, batch: Integers) -> int:
        """Return about how many tokens the model reads for a batch."""
        raise NotImplementedError

    def forward(self, batch: Integers, chance: np.random.Generator) -> Tensor:
        """Return the mean loss of a batch."""
        raise NotImplementedError

    def learning_rate(self, name: str) -> float:
        """Return the peak rate of the weight with this name."""
        new = name.startswith("model.layers.") and not self.settings.freeze_base
        return self.settings.learning_rate * (_NEW_LAYER_RATE if new else 1)


class PairObjective(Objective):
    """The loss that the model itself has for labelled pairs."""

    unit = "pairs"

    def __init__(
        self, model: PairModel, settings: Settings, train: Examples, targets: Floats | None = None
    ) -> None:
        """``targets`` are the chances that the pairs match, if not just 0 and 1."""
        super().__init__(model, settings)
        self.inputs = self._pairs = train.pairs
        self.members = epoch_members(train.labels)
        self._targets = train.labels if targets is None else targets
        self._lengths = model.lengths(train.pairs if model.grouping == "length" else [])

    def plan(self, chance: np.random.Generator) -> list[Integers]:
        """Return batches that are cheap for this model."""
        size, grouping = self.settings.batch_size, self.model.grouping
        return plan_epoch(self._pairs, self.members, size, grouping, self._lengths, chance)

    def count_tokens(self, batch: Integers) -> int:
        """Count the longer question of each pair twice, if they are read apart."""
        sides = 2 if self.settings.kind == "sentence" else 1
        return sides * int(self.model.lengths([self._pairs[at] for at in batch]).sum())

    def forward(self, batch: Integers, chance: np.random.Generator) -> Tensor:
        """Return the loss of the pairs, each in a random order."""
        pairs = [self._pairs[position] for position in batch]
        pairs = [(b, a) if chance.random() < 0.5 else (a, b) for a, b in pairs]
        labels = torch.from_numpy(self._targets[batch]).to(self.model.encoder.model.device)
        loss: Tensor = self.model(pairs, labels).loss
        return loss


class GroupObjective(Objective):
    """Cross-entropy on a wording's scaled cosine to one learned vector for each group.

    Each wording is weighed against every group at once, where a pair weighs it against one other.
    """

    unit = "wordings"
    model: Siamese

    def __init__(
        self, model: Siamese, settings: Settings, groups: Groups, embeddings: Floats
    ) -> None:
        """Start each group's vector at the centroid of its wordings' ``embeddings``."""
        super().__init__(model, settings)
        model.encoder.freeze_lower_half()  # It ranks as well, and a step takes a third less time.
        self._texts, self._groups = groups.texts, torch.from_numpy(groups.numbers)
        self.inputs = [(text,) for text in groups.texts]
        self.members = np.arange(len(groups.texts))
        sums = torch.zeros(int(groups.numbers.max()) + 1, embeddings.shape[1])
        sums.index_add_(0, self._groups, torch.from_numpy(embeddings))
        self.group_embeddings = nn.Parameter(normalize(sums).to(model.encoder.model.device))

    def plan(self, chance: np.random.Generator) -> list[Integers]:
        """Return random batches."""
        return plan_epoch([], self.members, self.settings.batch_size, "none", self.members, chance)

    def count_tokens(self, batch: Integers) -> int:
        """Count the tokens before any are dropped."""
        return sum(len(self.model.tokens(self._texts[position]).ids) for position in batch)

    def forward(self, batch: Integers, chance: np.random.Generator) -> Tensor:
        """Return the loss of the wordings, each without some of its tokens."""
        template = self.model.tokenizer.rules.template
        whole = (self.model.tokens(self._texts[position]) for position in batch)
        embeddings = self.model.embed_tokens([drop_tokens(t, template, chance) for t in whole])
        with torch.autocast(embeddings.device.type, enabled=False):  # Cosines need fp32's digits.
            cosines = normalize(embeddings) @ normalize(self.group_embeddings).T
        return cross_entropy(_COSINE_SCALE * cosines, self._groups[batch].to(cosines.device))

    def learning_rate(self, name: str) -> float:
        """Give the groups' vectors a rate that suits their unit length, whatever the base's."""
        return _GROUP_VECTOR_RATE if name == "group_embeddings" else super().learning_rate(name)


def drop_tokens(tokens: Tokens, template: Template, chance: np.random.Generator) -> Tokens:
    """Leave out random tokens of a text, so that a few wordings cannot be learned by one word."""
    start, end = len(template.start), len(tokens.ids) - len(template.end)
    words = tokens.ids[start:end]
    kept = list(compress(words, chance.random(len(words)) >= _TOKEN_DROPOUT)) or words
    return replace(tokens, ids=(*template.start, *kept, *template.end))
