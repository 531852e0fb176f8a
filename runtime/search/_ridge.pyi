from typing import Any

from numpy.typing import NDArray

NEIGHBOURS: int
UNIT: int

class Points:
    def __init__(self, *arrays: NDArray[Any]) -> None: ...

def regress(own: Points, answers: NDArray[Any], queries: Points, *more: Any) -> None: ...
