from pathlib import Path

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qmkit import Matcher, QmError
from qmkit.export.graph import Graph, save_graphs
from qmkit.export.pipeline import export
from qmkit.export.rounding import quantize_matrix, quantize_table
from qmkit.scoring.session import Session
from qmkit.text.tokenizer import Tokenizer, Tokens
from support import CHECKED, LONG, PAIRS, own_scores, tiny, torch_scores


@given(
    seed=st.integers(0, 999), rows=st.integers(1, 150), feedback=st.booleans(), flat=st.booleans()
)
def test_no_two_neighbouring_weights_can_saturate(seed, rows, feedback, flat):
    chance = np.random.default_rng(seed)
    matrix = chance.standard_t(3, (rows, 5)).astype(np.float32)
    matrix = np.sign(matrix) if flat else matrix
    matrix[:, 0] = 0
    inputs = (chance.normal(size=(20, rows)) + 3).astype(np.float32)
    values, scales = quantize_matrix(matrix, inputs if feedback else None)
    pairs = values[: rows // 2 * 2].astype(int).reshape(-1, 2, 5)
    assert 255 * pairs.clip(min=0).sum(axis=1).max(initial=0) <= 32767
    assert 255 * pairs.clip(max=0).sum(axis=1).min(initial=0) >= -32768
    assert np.abs(values * scales - matrix).mean() <= scales.mean()


def test_feedback_lowers_the_error_on_unseen_inputs():
    chance = np.random.default_rng(0)
    inputs = chance.normal(size=(600, 8)) @ chance.normal(size=(8, 200))
    inputs = (inputs + 0.3 * chance.normal(size=inputs.shape)).astype(np.float32)
    matrix = chance.normal(size=(200, 30)).astype(np.float32)
    plain, fed = (
        np.abs(inputs[300:] @ (np.multiply(*quantize_matrix(matrix, seen)) - matrix)).mean()
        for seen in (None, inputs[:300])
    )
    assert fed < plain / 2


def test_table_rows_have_their_own_scale():
    table = (
        np.random.default_rng(0).normal(size=(9000, 4)) * np.logspace(-3, 3, 9000)[:, None]
    ).astype("f")
    values, scales = quantize_table(table)
    assert (np.abs(values * scales - table) <= np.abs(table).max(axis=1, keepdims=True) / 250).all()


def test_a_layer_that_int8_would_damage_stays_in_float():
    model = tiny(Path("source"), initializer_range=0.1)
    layer = model.bert.encoder.layer[0]
    # One unit is huge and unused. In int8 it would crowd out all the others.
    layer.intermediate.dense.bias.data[0] = 5000
    layer.output.dense.weight.data[:, 0] = 0
    model.save_pretrained("source")
    parity = export("source", Path("model"), quantize=True).parity["cpu"]
    assert parity.recipe.precision == "int8"
    assert parity.recipe.kept_in_float[0] == "encoder.layer.0.output.dense"
    assert parity.same_labels >= 0.98
    matcher = Matcher.load("model")
    scores = own_scores(matcher, PAIRS)
    np.testing.assert_allclose(scores, torch_scores(model, "source", PAIRS, length=66), atol=0.003)
    np.testing.assert_allclose(
        [own_scores(matcher, [pair])[0] for pair in PAIRS], scores, atol=1e-5
    )


def test_the_recorded_figures_are_the_real_ones(checkpoint):
    export(str(checkpoint), Path("float"))
    parity = export(str(checkpoint), Path("int8"), quantize=True).parity["cpu"]
    exact, rounded = (own_scores(Matcher.load(name), CHECKED) for name in ("float", "int8"))
    assert parity.max_difference == pytest.approx(np.abs(exact - rounded).max(), abs=1e-5)
    assert parity.max_difference > 1e-4
    assert Path("int8/weights.bin").stat().st_size < 0.6 * Path("float/weights.bin").stat().st_size


def test_the_gpu_graph_is_fp16_on_the_same_stored_weights(default):
    cpu, gpu = (
        onnx.load(default.folder / f"{name}.onnx", load_external_data=False).graph
        for name in ("cpu", "gpu")
    )
    operators = {node.op_type for node in gpu.node}
    assert not operators & {"MatMulIntegerToFloat", "QuantizeLinear", "Attention"}
    assert all(node.output[0].endswith(":half") for node in gpu.node if node.op_type == "MatMul")
    stored = [{t.name for t in graph.initializer if t.external_data} for graph in (cpu, gpu)]
    assert stored[0] == stored[1]
    tokenizer = Tokenizer(default.folder, default.manifest.text)
    sessions = [Session(default.folder / name) for name in ("cpu.onnx", "gpu.onnx")]
    for text in "a", LONG, PAIRS[6][0]:
        first, second = (session.run([tokenizer.encode(text)], 0)[0] for session in sessions)
        assert first @ second > 0.995


def test_a_model_that_overflows_fp16_gets_an_fp32_gpu_graph():
    model = tiny(Path("source"))
    layer = model.bert.encoder.layer[0]
    layer.intermediate.dense.weight.data[0] *= 1e5
    layer.intermediate.dense.weight.data[0].clamp_(-6e4, 6e4)
    layer.output.dense.weight.data[:, 0] *= 1e-3
    model.save_pretrained("source")
    assert export("source", Path("model")).parity["cuda"].recipe.precision == "float32"


def test_nan_from_a_graph_is_an_error():
    graph = Graph(["input_ids"])
    graph.output = graph.add("Log", graph.add("Cast", graph.add("Neg", "input_ids"), to=1))
    save_graphs(Path(), {"nan.onnx": graph})
    with pytest.raises(QmError, match="NaN"):
        Session(Path("nan.onnx")).run([Tokens([1, 2], 2, False)], 0)
