"""Whether stored evidence has the arrays, shapes and ranges that inference counts on."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from qmkit.gml.factors import Layout
from qmkit.gml.options import GmlOptions
from qmkit.gml_native import Parameters

if TYPE_CHECKING:
    from qmkit.gml.evidence import Summary


def check_stored(summary: Summary, encoders: int, arrays: dict[str, NDArray[Any]]) -> None:
    """Raise ``ValueError`` unless they fit each other and a folder with so many encoders."""
    sizes: dict[str, int] = {}

    def expect(name: str, kind: str, *shape: int | str) -> NDArray[Any]:
        """Return an array. Sizes of one name must be equal, and NaN is only an absent feature."""
        array = arrays.get(name)
        if array is None or array.dtype != kind or array.ndim != len(shape):
            raise ValueError(f"{name} is missing, or of another type")
        for size, wanted in zip(array.shape, shape, strict=True):
            if size != (sizes.setdefault(wanted, size) if isinstance(wanted, str) else wanted):
                raise ValueError(f"{name} has the shape {array.shape}")
        if name != "cases.features" and np.isnan(array).any():
            raise ValueError(f"{name} holds NaN")
        return array

    def within(array: NDArray[Any], low: float, high: float = np.inf) -> None:
        if ((array < low) | (array > high)).any():
            raise ValueError(f"a value is not from {low} to {high}")

    if summary.encoders != encoders or not set(summary.spaces) <= set(range(encoders)):
        raise ValueError("it is for other encoders")
    own = summary.settings
    GmlOptions(**{name: getattr(own, name) for name in GmlOptions.__struct_fields__})
    layout = Layout(encoders, summary.spaces)
    expect("chains.questions", "int64", "questions")
    within(expect("chains.families", "int64", "questions"), 0, sizes["questions"] - 1)
    expect("chains.pairs", "int64", "pairs")
    within(expect("chains.labels", "int8", "pairs"), 0, 1)
    expect("chains.apart", "int64", "apart")
    words = len(expect("vocabulary.hashes", "int64", "words"))
    within(expect("vocabulary.counts", "int64", words + 1), 0)
    within(clusters := expect("vocabulary.clusters", "int64", words), -1)
    expect("cases.keyword_odds", "float64", 2 * (words + int(clusters.max(initial=-1)) + 1))
    within(expect("cases.labels", "int8", "cases"), 0, 1)
    within(expect("cases.expected", "float64", "cases"), -1, 1)
    expect("cases.features", "float32", "cases", layout.chains + 1)
    expect("cases.bounds", "float64", 2, layout.bounded.stop - layout.bounded.start)
    expect("cases.worths", "float64", 3)
    within(expect("weights.threshold", "float64", 1), 0, 1)
    tables = {
        "cases.first_parameters": layout.first.stop,
        "weights.parameters": len(layout.factors),
    }
    for name, factors in tables.items():
        Parameters(expect(name, "float64", factors, 6))
    for space in (f"space{number}" for number in range(len(summary.spaces))):
        directions = len(expect(f"{space}.shift", "float32", space)) - 1
        expect(f"{space}.matrix", "float32", f"{space} width", space)
        expect(f"{space}.places", "float16", "cases", directions)
