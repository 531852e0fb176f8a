"""Training and scoring on a real GPU. These run only where torch and onnxruntime both have one."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest
import torch

from qmkit import Index, Matcher, deduplicate
from qmkit.scoring.metrics import auc
from support import BUILT_IN, CHECKED, FAQ, LONG, command, tiny, topic_pairs

pytestmark = pytest.mark.skipif(
    "CUDAExecutionProvider" not in onnxruntime.get_available_providers()
    or not torch.cuda.is_available(),
    reason="needs a GPU",
)

ODD = [(LONG, "退"), ("a", "?"), (LONG, LONG + "吗"), ("", "a")]


def test_the_default_model_agrees_with_the_cpu_in_any_batch_and_thread(default):
    gpu, pairs = Matcher.load("default"), [*CHECKED, *ODD]
    scores = gpu.score(pairs)
    assert gpu.device == "cuda"
    assert np.nanmean(abs(scores - default.score(pairs))) < 0.01
    with ThreadPoolExecutor(8) as pool:
        alone = np.concatenate(list(pool.map(lambda pair: gpu.score([pair]), pairs)))
    np.testing.assert_allclose(alone, scores, atol=3e-3)


def test_an_index_from_the_cpu_is_searched_on_the_gpu(default):
    gpu, queries = Matcher.load("default", device="cuda"), ["电子发票怎么开", "Where is my parcel?"]
    Index.build(default, FAQ).save("faq.qmi")
    assert [own[0].row for own in Index.load(gpu, "faq.qmi").search(queries)] == [3, 4]
    texts = [text for pair in BUILT_IN.pairs for text in pair]
    assert abs(deduplicate(gpu, texts).group.max() - deduplicate(default, texts).group.max()) < 5


@pytest.mark.parametrize(
    "options",
    [
        *("siamese", "cross", "ernie", "glyce", "imaf"),
        *(f"dssm --encoder {name}" for name in ("bilstm", "gru", "transformer")),
    ],
)
def test_each_matcher_trains_there_and_scores_as_on_the_cpu(options, base, pairs, tmp_path):
    if options == "ernie":
        tiny(base := tmp_path / "base", "ErnieModel", initializer_range=0.05, use_task_id=True)
    flags = "--arch", *options.split(), "--epochs", 15, "--learning-rate", 3e-3, "--patience", 0
    trained = command("qm-train", pairs, "--base", base, "--batch-size", 16, *flags)
    assert trained.returncode == 0 and "device: cuda in" in trained.stderr, trained.stderr
    command("qm-export", "--quantize", check=True)
    unseen, labels = topic_pairs(200, seed=1)
    cpu, gpu = (Matcher.load("qm-model", device=d).score([*unseen, *ODD]) for d in ("cpu", "cuda"))
    assert np.nanmean(abs(gpu - cpu)) < 0.01 and auc(gpu[: len(labels)], labels) > 0.8
