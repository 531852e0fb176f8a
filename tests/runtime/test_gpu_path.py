"""The code that drives a GPU, with onnxruntime's CPU provider standing in for CUDA's."""

import threading
import time

import numpy as np
import onnx
import onnxruntime
import pytest

from cuda_kernels import without_kernels
from qmkit import Matcher, QmError
from qmkit.scoring import session
from qmkit.text.tokenizer import Tokenizer
from support import CHECKED, topic_pairs


@pytest.fixture
def bound(monkeypatch):
    """Make CUDA seem to load. The list gathers the shape of each batch that is bound."""
    shapes = []

    class Pretender(onnxruntime.InferenceSession):
        def __init__(self, graph, options, **settings):
            super().__init__(graph, options, **{**settings, "providers": [session._CPU]})

        def get_providers(self):
            return [session._CUDA, session._CPU]

        def run(self, *_):
            raise AssertionError("a GPU's inputs are bound")

        def run_with_iobinding(self, binding):
            super().run_with_iobinding(binding)
            shapes.append(binding.get_outputs()[0].shape())

    def start():
        monkeypatch.setattr(onnxruntime, "InferenceSession", Pretender)
        monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [session._CUDA])
        monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: None)
        return shapes

    return start


def test_the_default_model_scores_alike_in_fp16_and_every_step_has_a_kernel(default, bound):
    expected = default.score(CHECKED[:60])
    shapes = bound()
    gpu = Matcher.load(default.folder)
    assert gpu.device == "cuda"
    assert gpu.score(CHECKED[:60]) == pytest.approx(expected, abs=0.05)
    assert shapes
    assert not without_kernels(default.folder)


def test_the_list_of_kernels_would_notice_the_cpu_graph(small, tmp_path):
    onnx.save(onnx.load(small / "cpu.onnx", load_external_data=False), tmp_path / "gpu.onnx")
    assert ("MatMulIntegerToFloat", "com.microsoft", "UINT8") in without_kernels(tmp_path)


def test_batches_are_large_and_text_is_tokenized_while_they_run(small, bound, monkeypatch):
    pairs = [*topic_pairs(20_000, seed=0)[0], ("", "退款")]
    expected = Matcher.load(small, device="cpu").score(pairs, raw=True)
    shapes, running, overlaps = bound(), threading.Event(), []
    compute, encode = session.Session.compute, Tokenizer.encode_all

    def slowly(*arguments):
        running.set()
        time.sleep(0.02)
        output = compute(*arguments)
        running.clear()
        return output

    monkeypatch.setattr(session.Session, "compute", slowly)
    monkeypatch.setattr(
        Tokenizer, "encode_all", lambda *a: overlaps.append(running.is_set()) or encode(*a)
    )
    found = Matcher.load(small, device="cuda").score(pairs, raw=True)
    assert found == pytest.approx(expected, abs=0.02, nan_ok=True)
    assert max(rows for rows, _ in shapes) > 1200
    assert any(overlaps)


def limit_memory(monkeypatch, size):
    """Give new sessions an arena of this many bytes, as a GPU's is limited."""
    memory = onnxruntime.OrtMemoryInfo(
        "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    )
    onnxruntime.create_and_register_allocator(memory, onnxruntime.OrtArenaCfg({"max_mem": size}))
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.use_env_allocators", "1")
    monkeypatch.setattr(onnxruntime, "SessionOptions", lambda: options)


def test_a_batch_that_runs_out_of_memory_is_split(small, bound, monkeypatch):
    pairs, shapes = topic_pairs(4000, seed=0)[0], bound()
    expected = Matcher.load(small, device="cuda").score(pairs)
    largest, calls = max(shapes)[0], []
    limit_memory(monkeypatch, 2 << 20)
    gpu, compute = Matcher.load(small, device="cuda"), session.Session.compute
    assert gpu.score(pairs) == pytest.approx(expected, abs=1e-3)
    shapes.clear()
    monkeypatch.setattr(session.Session, "compute", lambda *a: calls.append(1) or compute(*a))
    assert np.isfinite(gpu.score(pairs)).all()
    assert max(shapes)[0] < largest
    assert len(calls) == len(shapes)  # The limit was remembered, and nothing failed again.


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        ("CUDA failure 2: out of memory", "too little memory for even one input.*--device cpu"),
        ("CUBLAS failure 3: CUBLAS_STATUS_ALLOC_FAILED", "too little memory"),
        ("CUDA failure 700: an illegal memory access", "the model failed on the cuda"),
    ],
)
def test_failures_that_splitting_cannot_mend(small, bound, monkeypatch, failure, message):
    bound()
    gpu = Matcher.load(small, device="cuda")

    def fail(*_):
        raise RuntimeError(failure)

    monkeypatch.setattr(session.Session, "compute", fail)
    with pytest.raises(QmError, match=message):
        gpu.score(CHECKED)
