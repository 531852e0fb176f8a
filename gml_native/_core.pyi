import numpy as np
from numpy.typing import NDArray

from qmkit.gml_native.graph import Graph, Schedule

def learn(
    graph: Graph, priors: NDArray[np.float64], groups: NDArray[np.int32], rounds: int
) -> tuple[NDArray[np.float64], float, NDArray[np.float64]]: ...
def unary_log_odds(
    features: NDArray[np.float64], table: NDArray[np.float64]
) -> NDArray[np.float64]: ...
def infer(
    graph: Graph, table: NDArray[np.float64], schedule: Schedule, explain: bool
) -> tuple[NDArray[np.float64], NDArray[np.int32], NDArray[np.float64]]: ...
