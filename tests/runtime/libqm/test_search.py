"""Searching from C."""

import json
from pathlib import Path

import pytest

from c_programs import run_c
from qmkit import Index, Matcher
from support import FAQ

QUERIES = ["话费余额如何查询？", "", "I forgot my password"]
IDS = ["password", "balance", "refund"]


@pytest.mark.parametrize("reranks", [False, True])
def test_hits_are_those_of_python(host, small, cross, reranks):
    model, retrievers = (cross, [small]) if reranks else (small, [])
    retriever = Matcher.load(small) if reranks else None
    index = Index.build(Matcher.load(model), FAQ, retriever=retriever, threshold=0.9999)
    index.save("常见问题.qmi")
    for path, ids in (FAQ, []), ("常见问题.qmi", IDS):
        found, expected = index.search(QUERIES, 10, where={"id": ids} if ids else None), []
        assert len(found[0]) == len(ids or index.faq.rows)
        assert {hit.suggest for hits in found for hit in hits} == {False, True}
        for hits in found:
            for hit in hits:
                cells = json.dumps(hit.entry, ensure_ascii=False, separators=(",", ":"))
                numbers = f"{hit.row}\t{hit.score:.6f}\t{hit.match:d}\t{hit.suggest:d}"
                expected.append(
                    "\t".join([numbers, hit.question, hit.answer, hit.entry["id"], cells])
                )
            expected += ["-1\tnan\t0\t0\t\t\t\t"] * (10 - len(hits))
        lines = "\n".join([*QUERIES, *(f"id={each}" for each in ids)])
        said = run_c(host("search"), "table", model, path, *retrievers, text=lines)
        assert said.splitlines() == expected


def test_bad_arguments_and_a_fork_are_refused(host, small, default):
    Index.build(default, FAQ).save("other.qmi")
    assert run_c(host("search"), "arguments", small, FAQ, "other.qmi") == ""


def test_an_index_is_swapped_under_traffic(host, small):
    for version in 0, 1:
        asked = ["怎么退款", "密码", "how do", "what"][: 3 + version][:: 1 - 2 * version]
        entries = [{"question": text, "answer": f"{version} {text}"} for text in asked]
        Path(f"{version}.json").write_text(json.dumps(entries))
    Index.build(Matcher.load(small), "1.json").save("1.qmi")
    assert run_c(host("search"), "swap", small, "0.json", "1.qmi") == ""
