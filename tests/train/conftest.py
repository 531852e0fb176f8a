import pytest

from support import tiny, topic_pairs, write_pairs


@pytest.fixture(scope="session")
def base(tmp_path_factory):
    """A tiny BERT with random weights."""
    folder = tmp_path_factory.mktemp("base")
    tiny(folder, "BertModel", initializer_range=0.05)
    return folder


@pytest.fixture(scope="session")
def pairs(tmp_path_factory):
    return write_pairs(tmp_path_factory.mktemp("data") / "pairs.tsv", *topic_pairs(400, seed=0))
