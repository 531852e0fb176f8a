"""What a training run does: the user's choices, completed by defaults that follow the data."""

import math
from typing import Any, Literal

from msgspec import Struct, convert
from msgspec.structs import asdict

from qmkit.errors import InputError
from qmkit.model.manifest import Kind

Architecture = Literal["siamese", "cross", "ernie", "imaf", "glyce", "dssm"]
DssmEncoder = Literal["lstm", "gru", "bilstm", "bigru", "transformer"]
Preset = Literal["paper"]
Loss = Literal["pairs", "groups"]

_READ_BOTH = "cross", "ernie", "glyce"
_BASES = {"ernie": "nghuyong/ernie-3.0-medium-zh", "glyce": "google-bert/bert-base-chinese"}
_EPOCHS = {2_000: 6, 10_000: 4, 400_000: 2, math.inf: 1}
_BATCH_SIZES = {2_000: 16, 10_000: 32, 100_000: 64, math.inf: 128}
_QUESTION_TOKENS = 128
_GROUP_RATE = 4
"""A FAQ gives few steps, and a loss over all its groups is stable at a higher rate."""
_OWN_OPTIONS = {
    "encoder": ("--encoder", ["dssm"]),
    "tags": ("--no-tags", ["imaf"]),
    "freeze_base": ("--freeze-base or --tune-base", ["imaf", "dssm"]),
    "width": ("--width", ["imaf", "dssm"]),
}
_PAPER_LAYERS = {"layers": 3, "heads": 8, "width": 768, "tag_width": 768, "freeze_base": True}
_PAPER_TRAINING = {"max_length": 32, "batch_size": 512, "epochs": 25, "weight_decay": 0.0}
_BERT_RECIPE = {"max_length": 128, "batch_size": 32, "epochs": 3, "learning_rate": 2e-5}


class Choices(Struct, frozen=True):
    """The options of ``qm-train`` that decide its result. None leaves one to the defaults."""

    architecture: Architecture = "siamese"
    base: str | None = None
    preset: Preset | None = None
    seed: int = 0
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    max_length: int | None = None
    patience: int | None = None
    encoder: DssmEncoder | None = None
    tags: bool | None = None
    freeze_base: bool | None = None
    width: int | None = None

    def __post_init__(self) -> None:
        for name, (flag, owners) in _OWN_OPTIONS.items():
            if getattr(self, name) is not None and self.architecture not in owners:
                raise InputError(f"{flag} is for --arch {' or '.join(owners)}; leave it out")
        if self.learning_rate is not None and not 0 < self.learning_rate <= 1:
            raise InputError("--learning-rate is above 0 and at most 1, such as 5e-5")

    @property
    def base_name(self) -> str:
        """The folder or hub name of the model to start from."""
        return self.base or _BASES.get(self.architecture, "default")


class Settings(Struct, frozen=True):
    """Every setting of a run."""

    architecture: Architecture
    seed: int
    epochs: int
    batch_size: int
    """Pairs or wordings in a step, over all processes together."""
    learning_rate: float
    """The peak rate of the base, or of the layers on top of one that is frozen."""
    max_length: int
    width: int
    heads: int
    freeze_base: bool
    tags: bool
    encoder: DssmEncoder = "transformer"
    layers: int = 3
    tag_width: int = 64
    patience: int = 3
    weight_decay: float = 0.01
    loss: Loss = "pairs"
    keep_best: bool = True
    """Whether to end with the weights of the best held-out AUC, or with the last."""

    def __str__(self) -> str:
        return (
            f"up to {self.epochs} epochs, batches of {self.batch_size}, learning rate "
            f"{self.learning_rate:.2g}, {self.max_length} tokens"
        )

    @property
    def kind(self) -> Kind:
        """Whether the model gives each question a vector, or each pair a logit."""
        return "sentence" if self.architecture in ("siamese", "dssm") else "cross"

    @property
    def reads_both(self) -> bool:
        """Whether the base reads both questions as one input."""
        return self.architecture in _READ_BOTH


def settle(
    choices: Choices, examples: int, base_width: int, base_length: int, loss: Loss = "pairs"
) -> Settings:
    """Complete the choices for this many training pairs or wordings, and a base of this size."""
    architecture = choices.architecture
    stacked = architecture in ("imaf", "dssm")
    values: dict[str, Any] = {
        "epochs": _by_size(_EPOCHS, examples),
        "batch_size": _by_size(_BATCH_SIZES, examples),
        "max_length": _QUESTION_TOKENS * (2 if architecture in _READ_BOTH else 1),
        "width": base_width,
        "heads": 8,
        "freeze_base": architecture == "dssm",
        "tags": architecture == "imaf",
    }
    if choices.preset:
        values |= _PAPER_LAYERS | _PAPER_TRAINING if stacked else _BERT_RECIPE
    values["max_length"] = min(values["max_length"], base_length)
    values |= {name: value for name, value in asdict(choices).items() if value is not None}
    values["heads"] = math.gcd(values["heads"], values["width"])
    # BERT-base's usual 3e-5 at 32 pairs, raised for a narrower model and a larger batch.
    rate = 3e-5 * math.sqrt(min(values["batch_size"], 256) / 32)
    if values["freeze_base"]:
        rate *= 3 * 768 / max(values["width"], 64)
    else:
        rate *= 768 / max(base_width, 64)
    if loss == "groups":
        rate *= _GROUP_RATE
    return convert({"learning_rate": rate, "loss": loss, **values}, Settings)


def _by_size(table: dict[float, int], examples: int) -> int:
    return next(value for limit, value in table.items() if examples < limit)
