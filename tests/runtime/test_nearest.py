"""The exact search for near vectors. Run this file to write its graph."""

from pathlib import Path

import numpy as np
import onnx
from hypothesis import given
from hypothesis import strategies as st

from qmkit.scoring import nearest

GRAPH = Path(nearest.__file__).with_name("nearest.onnx")
SOURCE = """
<ir_version: 10, opset_import: ["": 21]>
nearest (float[n, width] queries, float[m, width] among, int64[1] count)
    => (float[n, k] cosines, int64[n, k] positions) {
    all = Gemm<transB = 1>(queries, among)
    cosines, positions = TopK(all, count)
}
"""


def test_the_stored_graph_is_its_source():
    assert onnx.load(GRAPH).graph == onnx.parser.parse_model(SOURCE).graph


@given(st.sampled_from([0, 1, 150]), st.sampled_from([0, 1, 9, 20_000]), st.integers(0, 12))
def test_the_nearest_are_those_of_a_full_sort(asked, size, count):
    chance = np.random.default_rng(count)
    queries, among = (chance.standard_normal((n, 10), np.float32)[:, ::2] for n in (asked, size))
    cosines, positions = nearest.nearest(queries, among, count)
    every = queries @ among.T
    np.testing.assert_allclose(cosines, -np.sort(-every)[:, :count], atol=1e-5)
    np.testing.assert_allclose(cosines, np.take_along_axis(every, positions, 1), atol=1e-5)


if __name__ == "__main__":
    onnx.save(onnx.parser.parse_model(SOURCE), GRAPH)
