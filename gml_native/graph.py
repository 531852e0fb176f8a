"""What the compiled core reads, checked so that it need not check an index."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

UNKNOWN = -1
_LARGEST = 1e100
_MOST_INDICES = 2**31 - 1


def _array[T: np.generic](
    name: str, values: ArrayLike, dtype: type[T], shape: tuple[int, ...], low: float, high: float
) -> NDArray[T]:
    """Return a private, checked copy. A length of -1 in ``shape`` stands for any."""
    array = np.asarray(values)
    if array.shape == (0,) and len(shape) == 2:
        array = array.reshape(0, max(shape[1], 0))
    if array.ndim != len(shape) or any(
        n not in (-1, found) for n, found in zip(shape, array.shape, strict=True)
    ):
        raise ValueError(f"{name} has the shape {array.shape}, not {shape}")
    if array.size:
        if array.dtype.kind not in ("biuf" if dtype is np.float64 else "biu"):
            raise ValueError(f"{name} cannot hold {array.dtype}")
        if not low <= array.min().item() <= array.max().item() <= high:
            raise ValueError(f"{name} has a value outside {low} to {high}")
    copy = np.array(array, dtype, order="C")
    copy.flags.writeable = False
    return copy


def _floats(
    name: str, values: ArrayLike, *shape: int, low: float = -_LARGEST, high: float = _LARGEST
) -> NDArray[np.float64]:
    return _array(name, values, np.float64, shape, low, high)


class Graph:
    """Variables of 0 and 1, and the factors on them.

    A feature x gives the weight w = θ·τ·(x − α). Factors are numbered by the columns of
    ``features``, and then by the kinds of link.

    Args:
        features: A row for each of the first variables, the subjects. Its factor is e^w when the
            variable is 1. NaN means that the variable has no such factor.
        labels: 0, 1 or ``UNKNOWN`` for each variable. Any past the subjects are labelled.
        links: A subject and another variable, whose factor is e^w when they agree.
        link_features: The x of each link.
        link_kinds: For each link, a number below ``kinds``.
        kinds: How many kinds of link there are.
        expected: For each variable, the mean of its label as ±1 that links take for granted: a
            link pulls by w·(label − expected). The paper's links have 0, the default.
        triangles: Three variables, whose factor is e^-``triangle_weight`` when exactly two are 1.
        triangle_weight: 0 or more.

    Raises:
        ValueError: An array has the wrong shape or type, or a value out of range.
    """

    def __init__(
        self,
        features: ArrayLike,
        labels: ArrayLike,
        *,
        links: ArrayLike = (),
        link_features: ArrayLike = (),
        link_kinds: ArrayLike = (),
        kinds: int = 0,
        expected: ArrayLike | None = None,
        triangles: ArrayLike = (),
        triangle_weight: float = 0.0,
    ) -> None:
        self.features = np.array(features, np.float64, order="C")
        if self.features.ndim != 2 or (np.abs(self.features) > _LARGEST).any():
            raise ValueError("features must be a matrix of finite numbers and NaN")
        self.labels = _array("labels", labels, np.int8, (-1,), UNKNOWN, 1)
        subjects, variables = len(self.features), len(self.labels)
        if variables < subjects or (self.labels[subjects:] == UNKNOWN).any():
            raise ValueError("each subject needs an entry in labels, and each other a label")
        self.links = _array("links", links, np.int32, (-1, 2), 0, variables - 1)
        self.link_features = _floats("link_features", link_features, len(self.links))
        self.link_kinds = _array(
            "link_kinds", link_kinds, np.int32, (len(self.links),), 0, kinds - 1
        )
        first, second = self.links.T
        if ((first >= subjects) | (first == second)).any():
            raise ValueError("links must join a subject to another variable")
        expected = np.zeros(variables) if expected is None else expected
        self.expected = _floats("expected", expected, variables, low=-1, high=1)
        self.triangles = _array("triangles", triangles, np.int32, (-1, 3), 0, variables - 1)
        if len(self.triangles) and (self.triangles == self.triangles[:, [1, 2, 0]]).any():
            raise ValueError("triangles must join three different variables")
        if kinds < 0 or not 0 <= triangle_weight <= _LARGEST:
            raise ValueError("kinds and triangle_weight must be 0 or more")
        if variables + 2 * len(self.links) + 3 * len(self.triangles) > _MOST_INDICES:
            raise ValueError("the graph is too large for 32-bit indices")
        self.triangle_weight = triangle_weight
        self.factors = self.features.shape[1] + kinds


class Parameters:
    """What is learned, as a table with a row for each factor.

    Its columns are τ and τ·α, and then what θ needs of the regression of the labels on x: the
    number of cases, the mean of x, its sum of squared deviations and the residual deviation.
    """

    def __init__(self, table: ArrayLike) -> None:
        self.table = _floats("parameters", table, -1, 6)
        if (self.table[:, [2, 4, 5]] < 0).any():
            raise ValueError("parameters hold a negative count or spread")


class Prior(NamedTuple):
    """What is believed of one factor before any evidence, with θ at its typical value."""

    slope: float = 0.0
    slope_spread: float = 1.0
    """The standard deviation of θ·τ. With 0, the slope is not learned."""
    midpoint: float = 0.0
    """The x at which the factor is thought to have no weight."""
    midpoint_spread: float = 1.0
    """The standard deviation of the weight there."""
    group: int | None = None
    """Factors of one group share τ, α and θ, and take the first one's prior."""


def prior_arrays(priors: list[Prior]) -> tuple[NDArray[np.float64], NDArray[np.int32]]:
    """Return a row for each group of factors, and each factor's row."""
    rows: dict[Any, int] = {}
    table: list[tuple[float, ...]] = []
    groups = []
    for number, prior in enumerate(priors):
        groups.append(rows.setdefault((number,) if prior.group is None else prior.group, len(rows)))
        if len(rows) > len(table):
            table.append(prior[:4])
    checked = _floats("priors", table, -1, 4)
    if (checked[:, [1, 3]] < 0).any():
        raise ValueError("priors hold a negative spread")
    return checked, np.array(groups, np.int32)


@dataclass(frozen=True, slots=True)
class Schedule:
    """How the next variable to label is chosen."""

    top_m: int = 2000
    """Of the unlabelled variables, those with the most evidential support."""
    top_k: int = 20
    """Of these, those with the lowest approximate entropy, whose subgraphs are inferred."""
    sweeps: int = 50
    """Gibbs sweeps over a subgraph that would take longer to enumerate."""
    seed: int = 0

    def __post_init__(self) -> None:
        for name in "top_m", "top_k", "sweeps", "seed":
            check_count(name, getattr(self, name), 0 if name == "seed" else 1)


def check_count(name: str, value: float, low: int, high: float = math.inf) -> None:
    """Refuse anything but a whole number in a range that 32 bits can hold."""
    high = min(high, _MOST_INDICES)
    if not isinstance(value, Integral) or not low <= int(value) <= high:
        raise ValueError(f"{name} must be a whole number from {low} to {high:,}, not {value!r}")
