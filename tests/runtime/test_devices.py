import importlib.util
import os
from types import SimpleNamespace

import onnxruntime
import pytest

from qmkit import InputError, Matcher, QmError
from qmkit.scoring.cores import allowed_cores
from support import python

without_gpu = pytest.mark.skipif(
    "CUDAExecutionProvider" in onnxruntime.get_available_providers(), reason="CUDA is here"
)


@without_gpu
def test_cuda_that_is_not_installed(small):
    with pytest.raises(QmError, match="onnxruntime-gpu is not installed"):
        Matcher.load(small, device="cuda")
    assert Matcher.load(small).device_note == "cpu (no CUDA: onnxruntime-gpu is not installed)"


@without_gpu
@pytest.mark.filterwarnings("ignore:Specified provider")
def test_cuda_that_is_listed_but_does_not_load(small, monkeypatch, capsys):
    opened, real = [], onnxruntime.InferenceSession
    listed = ["CUDAExecutionProvider", "CPUExecutionProvider"]
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: print("Failed to load"))
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: listed)
    monkeypatch.setattr(
        onnxruntime,
        "InferenceSession",
        lambda path, *a, **k: opened.append(path) or real(path, *a, **k),
    )
    with pytest.raises(QmError, match="CUDA cannot be used: its libraries did not load"):
        Matcher.load(small, device="cuda")
    assert opened == [small / "gpu.onnx"]
    assert Matcher.load(small, device="auto").device == "cpu"
    assert capsys.readouterr().out == ""


def test_two_onnxruntimes_are_an_error(small, tmp_path, monkeypatch):
    for name in "onnxruntime-1.32.0.dist-info", "onnxruntime_gpu-1.32.0.dist-info":
        (tmp_path / name).mkdir()
    spec = SimpleNamespace(origin=str(tmp_path / "onnxruntime/__init__.py"))
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: spec)
    with pytest.raises(QmError, match="pip uninstall"):
        Matcher.load(small)


def test_bad_options(small):
    for options in {"device": "tpu"}, {"threads": 0}:
        with pytest.raises(InputError):
            Matcher.load(small, **options)


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 64),
        ({"cpu.max": "max 100000"}, 64),
        ({"cpu.max": "200000 100000"}, 2),
        ({"pod/cpu.max": "250000 100000", "pod/job/cpu.max": "max 100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_threads_follow_the_quota(tmp_path, monkeypatch, files, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {**files, "proc/self/cgroup": "0::/pod/job"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert allowed_cores(tmp_path) == cores


def test_telemetry_is_off_before_onnxruntime_loads_and_torch_never_does(small):
    code = """
import os, sys
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
class Hook:
    def find_spec(self, name, *_):
        if name == "onnxruntime":
            seen.add(os.environ.get("ORT_DISABLE_TELEMETRY"))
seen = set()
sys.meta_path.insert(0, Hook())
from qmkit import Matcher
Matcher.load(sys.argv[1]).score([("a", "b")])
slow = {"torch", "transformers", "onnx", "huggingface_hub", "jieba", "faiss"}
print(seen, slow & set(sys.modules))
"""
    assert python(code, small) == "{'1'} set()"


def test_memory_levels_off_over_a_thousand_shapes(small):
    code = """
import sys, psutil
from qmkit import Matcher
matcher = Matcher.load(sys.argv[1], threads=1)
def held_after(shapes):
    for rows, length in shapes:
        start = "退" * length
        matcher.score([(start + chr(0x4E00 + n), start + "款") for n in range(rows)])
    return psutil.Process().memory_info().rss
shapes = [(rows, length) for rows in range(21, 1, -1) for length in range(50)]
print(-held_after(shapes[:100]) + held_after(shapes[100:]))
"""
    assert int(python(code, small)) < 5_000_000
