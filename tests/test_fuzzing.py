"""Our own parsers, on input that is changed at random: it is read, or it is refused by name."""

import hashlib
import json
import shutil
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file

from qmkit import Index, InputError, Matcher, QmError
from qmkit.files.asked import open_questions
from qmkit.files.faq import read_faq
from qmkit.files.pairs import open_pairs
from qmkit.model.manifest import checksum
from support import LONG, PAIRS, STORED

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

ODD = None, True, 0, 1, -1, 7, 10**6, 10**30, 0.5, -1e308, "", "cross", "../x", [], [0], [[]], {}
CELLS = st.sampled_from(
    [
        *("", " ", "0", "1", "1.0", "是", "id", "label", "question", "answer", "text_a", "text_b"),
        *(
            "variants",
            "intent",
            "title",
            "text",
            "a",
            "q",
            '"',
            "怎么退款呢？",
            "How do I pay, then?",
        ),
        *("a||b", '["a"]', "Pay online or in any shop."),
    ]
)
ASKED = [*PAIRS[:3], (LONG, "退款")]


def changed(value, data):
    """Return JSON in which one value, at any depth, is odd or missing."""
    if not (isinstance(value, dict | list) and value) or data.draw(st.integers(0, 9)) == 9:
        return data.draw(st.sampled_from(ODD))
    copy = value.copy()
    key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    if data.draw(st.integers(0, 9)) == 9:
        del copy[key]
    else:
        copy[key] = changed(value[key], data)
    return copy


@contextmanager
def copy_of(name):
    with tempfile.TemporaryDirectory(dir=".") as scratch:
        yield shutil.copytree(STORED / name, Path(scratch, "model"))


def assert_scores_or_refuses(folder, **options):
    with suppress(QmError):
        scores = Matcher.load(folder, threads=1, **options).score(ASKED)
        assert ((scores >= 0) & (scores <= 1)).all()


@settings(max_examples=300)
@given(st.data())
def test_a_manifest(data):
    with copy_of("model-3") as folder:
        path = folder / "manifest.json"
        path.write_text(json.dumps(changed(json.loads(path.read_bytes()), data)))
        assert_scores_or_refuses(folder)


@settings(max_examples=300)
@given(st.data())
def test_evidence_whose_checksums_were_made_to_fit(data):
    with copy_of("model-3") as folder:
        path = folder / data.draw(st.sampled_from(["evidence.json", *["evidence.safetensors"] * 3]))
        if path.suffix == ".json":
            path.write_text(json.dumps(changed(json.loads(path.read_bytes()), data)))
        else:
            arrays = load_file(path)
            own = arrays.pop(name := data.draw(st.sampled_from(sorted(arrays))))
            odd = (
                own[:-1],
                own[:0],
                own[None],
                own * -3 - 1,
                own * 0,
                own.astype(np.float16) * np.nan,
            )
            kept = data.draw(st.sampled_from([{}, *({name: each.copy()} for each in odd)]))
            save_file(arrays | kept, path)
        manifest = json.loads((folder / "manifest.json").read_bytes())
        manifest["checksums"][path.name] = checksum(path)
        (folder / "manifest.json").write_text(json.dumps(manifest))
        assert_scores_or_refuses(folder, gml=True)


@pytest.fixture(scope="module")
def matcher():
    return Matcher.load(STORED / "model-3", threads=1)


@settings(max_examples=300)
@given(st.data())
def test_an_index_whose_checksum_was_made_to_fit(matcher, data):
    _, line, numbers = (STORED / "index-1.qmi").read_bytes().split(b"\n", 2)
    content = json.dumps(changed(json.loads(line), data)).encode() + b"\n" + numbers
    first = f"qmkit index 1 {hashlib.sha256(content).hexdigest()}\n"
    Path("faq.qmi").write_bytes(first.encode() + content)
    with suppress(InputError):
        hits = Index.load(matcher, "faq.qmi").search("退款")
        assert hits and all(0 <= hit.score <= 1 for hit in hits)


@settings(max_examples=400)
@given(
    st.lists(st.lists(CELLS, min_size=1, max_size=4), max_size=5),
    st.sampled_from(["\t", ",", "objects", "arrays"]),
    st.sampled_from([None, None, None, "1", "2,1", "question,,a", ",", "1,1"]),
)
def test_the_columns_of_any_table(rows, layout, columns):
    if layout == "objects":
        lines = [json.dumps(dict(zip(rows[0], row, strict=False))) for row in rows[1:]]
    else:
        lines = list(map(json.dumps if layout == "arrays" else layout.join, rows))
    (path := Path("table")).write_text("\n".join(lines), "utf-8")
    with suppress(InputError), open_pairs(path, columns=columns) as pairs:
        assert [len(row.cells) for row in pairs] == [len(pairs.names)] * len(pairs)
    with suppress(InputError), open_questions(path, columns) as questions:
        assert [len(cells) for cells, _ in questions] == [len(questions.names)] * len(questions)
    with suppress(InputError):
        faq, _ = read_faq(path, columns)
        assert all(faq.answers[first] == first for first in faq.answers) and all(faq.wordings)
