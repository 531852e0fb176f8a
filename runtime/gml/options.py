"""The settings of gradual machine learning."""

from msgspec import Struct
from msgspec.structs import asdict, replace

from qmkit.errors import InputError

_RANGES = {
    "neighbours": (0, 64),
    "top_m": (1, 10**9),
    "top_k": (1, 1000),
    "rounds": (1, 1000),
    "sweeps": (1, 10_000),
    "seed": (0, 10**9),
}
_FOR_BUILDING = "share_weights", "fit_on_trained"


class GmlOptions(Struct, frozen=True, kw_only=True):
    """None leaves a setting as the model folder has it, or else at its default."""

    neighbours: int | None = None
    """n: how many of the nearest pairs each pair is linked to."""
    top_m: int | None = None
    """m: how many pairs, of the best supported, may be labelled next."""
    top_k: int | None = None
    """k: how many of those, the surest, have their subgraphs inferred."""
    rounds: int | None = None
    """The most steps in learning τ and α."""
    sweeps: int | None = None
    """Gibbs sweeps over a subgraph."""
    seed: int | None = None
    share_weights: bool | None = None
    """All encoders have one τ and α for each kind of factor."""
    fit_on_trained: bool | None = None
    """Learn from pairs that a model was trained on, too."""

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            value = getattr(self, name)
            if value is not None and not (type(value) is int and low <= value <= high):
                raise InputError(
                    f"{name.replace('_', '-')} is a whole number from {low} to {high:,}, "
                    f"not {value!r}"
                )


class Settings(Struct, frozen=True):
    """Every setting. The defaults of the first five are the paper's."""

    neighbours: int = 6
    top_m: int = 2000
    top_k: int = 20
    rounds: int = 50
    sweeps: int = 50
    seed: int = 0
    share_weights: bool = False
    fit_on_trained: bool = False
    without: tuple[str, ...] = ()
    """Factors that are left out, to measure what they are worth."""

    def changed(self, options: GmlOptions, *, stored: bool = False) -> Settings:
        """Return these settings with the chosen ones replaced."""
        chosen = {name: value for name, value in asdict(options).items() if value is not None}
        for name in _FOR_BUILDING:
            if stored and chosen.get(name, getattr(self, name)) != getattr(self, name):
                raise InputError(
                    f"--{name.replace('_', '-')} is settled when evidence is stored; "
                    "give it to qm-export, or add --evidence F"
                )
        return replace(self, **chosen)
