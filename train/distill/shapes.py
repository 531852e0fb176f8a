"""The sizes of student that are tried."""

from typing import Any

from msgspec import Struct

from qmkit.export.bert import width_of

_DEPTHS = 2 / 3, 5 / 12, 1 / 4, 1 / 6
"""Shares of the layers, for students with half of the feed-forward units."""


class Shape(Struct, frozen=True):
    """The size of an encoder's layers."""

    layers: int
    width: int
    units: int
    """In each feed-forward block."""

    def __str__(self) -> str:
        return f"{self.layers} layer{'s' * (self.layers > 1)} of {self.units} units"

    @property
    def work(self) -> int:
        """The multiplications for each token."""
        return self.layers * self.width * (4 * self.width + 2 * self.units)


DEFAULT_SHAPE = Shape(12, 384, 1536)
"""That of the default model."""


def shape_of(config: dict[str, Any]) -> Shape:
    """Read a transformers configuration. What it leaves out is taken to be as in BERT-base."""
    width = width_of(config) or 768
    layers = config.get("num_hidden_layers") or config.get("n_layers") or 12
    return Shape(layers, width, config.get("intermediate_size") or 4 * width)


def ladder(whole: Shape, last: int | None = None) -> tuple[list[Shape], list[Shape]]:
    """Return ever smaller shapes to go down by, and ever larger ones for when the first fails.

    With ``last``, the way down ends at that many layers.
    """
    layers, width, units = whole.layers, whole.width, whole.units
    depths = dict.fromkeys(max(round(share * layers), 1) for share in _DEPTHS)
    if last:
        depths = dict.fromkeys([*(depth for depth in depths if depth > last), last])
    down = [Shape(depth, width, units // 2) for depth in depths]
    up = [Shape(layers, width, units // 2), Shape(layers, width, units * 3 // 4)]
    return down, [shape for shape in up if shape not in down]
