import os
import shutil

import pytest
from huggingface_hub import constants
from hypothesis import settings

from qmkit import Matcher
from qmkit.export.checkpoint import LONGEST_TIMEOUT
from qmkit.export.pipeline import export
from support import tiny

SLOWEST = "test_install", "test_docs", "test_faults", "test_cluster"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# The libraries that serve as oracles download by themselves, and need the same cap as qmkit.
constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_TIMEOUT)


def pytest_collection_modifyitems(items):
    """Start with the slowest files, so that no worker is left alone with one at the end."""
    items.sort(key=lambda item: item.path.stem not in SLOWEST and item.path.parent.name != "train")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory, worker_id):
    shared = tmp_path_factory.getbasetemp()  # Parallel workers build the default model once.
    os.environ["QM_CACHE"] = str((shared.parent if worker_id != "master" else shared) / "cache")
    os.environ.pop("QM_MODEL", None)
    os.environ.pop("QM_DEBUG", None)
    os.environ.pop("QM_API_KEY", None)


@pytest.fixture(autouse=True)
def private_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def default(private_cache):
    return Matcher.load("default", device="cpu")


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="session")
def cross(tmp_path_factory, checkpoint):
    """The tiny cross-encoder's model folder."""
    folder = tmp_path_factory.mktemp("cross") / "model"
    export(str(checkpoint), folder)
    return folder


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    """A tiny cross-encoder."""
    folder = tmp_path_factory.mktemp("checkpoint")
    tiny(folder, max_position_embeddings=64)
    return folder


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    """A tiny int8 sentence encoder's model folder."""
    folder = tmp_path_factory.mktemp("small")
    tiny(folder / "checkpoint", "BertModel")
    export(str(folder / "checkpoint"), folder / "model", quantize=True)
    return folder / "model"
