"""Each route's replies, to real clients."""

import cohere
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from qmkit import Index, Matcher
from servers import Served
from support import FAQ, PAIRS, command

QUERY = "How can I track my package?"
TEXTS = ["Is parking free?", "What's the way to track my package?", "", "Where is my parcel?"]
KEY = "sesame"
JSON = {"content-type": "application/json"}


@pytest.fixture(scope="module")
def server(default):
    with Served("default", "--faq", FAQ, env={"QM_API_KEY": KEY}) as served:
        served.headers["authorization"] = f"Bearer {KEY}"
        yield served
    assert QUERY not in served.log and KEY not in served.log


@pytest.fixture(scope="module")
def scores(default):
    return np.nan_to_num(default.score((QUERY, text) for text in TEXTS)).tolist()


def near(value):
    return pytest.approx(value, abs=1e-5)


def test_score_and_search_are_those_of_python(server, default):
    reply = server.post("/score", json={"pairs": [*PAIRS, ["", "a"]]}).json()
    expected = [{"score": near(s), "match": s >= 0.5} for s in default.score(PAIRS).tolist()]
    assert reply == {"results": [*expected, {"score": None, "match": None}], "threshold": 0.5}
    assert server.post("/score", json={"pairs": []}).json()["results"] == []
    index = Index.build(default, FAQ)
    suggested = set()
    for query in "电子发票怎么开", "宽带怎么办理":
        hits = [{**hit._asdict(), "suggest": hit.suggest} for hit in index.search(query, 4)]
        reply = server.post("/search", json={"query": query, "top_k": 4}).json()
        assert reply == {"hits": hits, "threshold": index.threshold}
        suggested |= {hit["suggest"] for hit in hits}
    assert suggested == {False, True}


def test_tei_rerank_and_predict(server, scores):
    def post(path, **body):
        return server.post(path, json=body).json()

    ranks = [{"index": at, "score": near(scores[at])} for at in (1, 3, 0, 2)]
    assert post("/rerank", query=QUERY, texts=TEXTS) == ranks
    raw = post("/rerank", query=QUERY, texts=TEXTS, return_text=True, raw_scores=True)
    for rank in raw:
        assert rank["text"] == TEXTS[rank["index"]]
        assert 1 / (1 + np.exp(-rank["score"])) == near(scores[rank["index"]])
    predictions = [[{"score": near(score), "label": "match"}] for score in scores]
    assert post("/predict", inputs=[QUERY, TEXTS[0]]) == predictions[0]
    assert post("/predict", inputs=[[QUERY, text] for text in TEXTS]) == predictions


def test_long_text_is_cut_at_either_end_or_refused(server):
    texts = [QUERY + " and" * 200, "and " * 200 + QUERY, "and " * 200]

    def ranked(**options):
        return server.post("/rerank", json={"query": QUERY, "texts": texts, **options})

    assert ranked().json()[0]["index"] == 0
    assert ranked(truncation_direction="Left").json()[0]["index"] == 1
    refused = ranked(truncate=False)
    assert refused.status_code == 422 and "128 tokens" in refused.json()["error"]
    assert ranked(truncate=False, texts=TEXTS).status_code == 200


@pytest.mark.parametrize(
    ("path", "body", "status", "kind"),
    [
        ("/rerank", '{"query": "a", "texts": []}', 400, "Empty"),
        ("/rerank", '{"query": "", "texts": [""]}', 400, "Empty"),
        ("/predict", '{"inputs": []}', 400, "Empty"),
        ("/predict", '{"inputs": ""}', 400, "Empty"),
        ("/predict", '{"inputs": "a"}', 422, "Validation"),
        ("/predict", '{"inputs": [["a", "b"], ["c"]]}', 422, "Validation"),
        ("/predict", '{"inputs": ["a", "b", "c"]}', 422, "Validation"),
        ("/rerank", '{"query": 1, "texts": ["a"]}', 422, "Validation"),
        ("/rerank", '{"query": "a"', 400, "Validation"),
        ("/rerank", '{"query": "\\ud800", "texts": ["a"]}', 400, "Validation"),
        ("/rerank", b'{"query": "\xff", "texts": ["a"]}', 400, "Validation"),
        ("/rerank", '{"x": ' + "[" * 100_000, 400, "Validation"),
        ("/search", '{"query": "a", "top_k": 0}', 422, "Validation"),
        ("/search", '{"query": "a", "topk": 1}', 422, "Validation"),
        ("/search", '{"query": "' + "a" * 100_001 + '"}', 422, "Validation"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_errors_are_those_of_tei(server, path, body, status, kind):
    reply = server.post(path, content=body, headers=JSON)
    assert (reply.status_code, reply.json()["error_type"]) == (status, kind)
    assert reply.json().keys() == {"error", "error_type"}


def test_info_health_and_metrics(server):
    info = server.get("/info").json()
    assert info["model_type"] == {
        "reranker": {"id2label": {"0": "match"}, "label2id": {"match": 0}}
    }
    assert (info["model_dtype"], info["max_input_length"], info["faq_rows"]) == ("int8", 128, 8)
    assert server.post("/rerank", content="{}").status_code == 415
    stranger = {"authorization": "Bearer wrong"}
    health = server.get("/health", headers=stranger)
    assert (health.status_code, health.content) == (200, b"")
    families = text_string_to_metric_families(server.get("/metrics", headers=stranger).text)
    assert {"te_request_count", "te_queue_size", "te_request_duration"} <= {
        f.name for f in families
    }
    assert server.get("/info", headers=stranger).status_code == 401
    for path in "/score", "/search", "/rerank", "/predict", "/v1/rerank", "/v2/rerank":
        for header in b"", b"Bearer", b"Bearer sesam", b"Basic sesame", b"Bearer \xe9":
            assert server.post(path, json={}, headers={"authorization": header}).status_code == 401


def test_coheres_own_clients(server, scores):
    first, second = (c(KEY, base_url=server.url) for c in (cohere.Client, cohere.ClientV2))
    results = second.rerank(model="any", query=QUERY, documents=TEXTS, top_n=99).results
    assert [(r.index, r.relevance_score) for r in results] == [
        (at, near(scores[at])) for at in (1, 3, 0, 2)
    ]
    [best] = first.rerank(query=QUERY, documents=TEXTS, top_n=1, return_documents=True).results
    assert (best.index, best.document.text) == (1, TEXTS[1])
    documents = [{"title": text, "text": QUERY} for text in TEXTS]
    [best] = first.rerank(query=QUERY, documents=documents, rank_fields=["title"], top_n=1).results
    assert (best.index, best.document) == (1, None)
    assert "document" not in server.post("/v1/rerank", json={"query": "a", "documents": ["b"]}).text
    for options in {"documents": []}, {"documents": [{"title": "a"}]}:
        with pytest.raises(cohere.BadRequestError):
            first.rerank(query=QUERY, **options)
    with pytest.raises(cohere.UnauthorizedError):
        cohere.ClientV2("wrong", base_url=server.url).rerank(model="", query="a", documents=["b"])


def test_a_cross_encoders_raw_scores_are_its_scores_log_odds(cross):
    with Served(cross) as server:
        reply = server.post("/predict", json={"inputs": PAIRS, "raw_scores": True}).json()
        assert server.post("/search", json={"query": "a"}).status_code == 404
    scores = Matcher.load(cross).score(PAIRS)
    assert [own["score"] for [own] in reply] == near(np.log(scores / (1 - scores)))


def test_schemathesis_finds_no_reply_outside_the_openapi_document(small):
    with Served(small, "--faq", FAQ, "--api-key", KEY) as server:
        result = command(
            "schemathesis", "run", f"{server.url}/openapi.json", "--seed", 0, "--max-examples", 25,
            "--header", f"Authorization: Bearer {KEY}", "--checks", "all",
            # A body of the right shape may still be empty, or hold one question and not a pair.
            "--exclude-checks", "positive_data_acceptance",
        )  # fmt: skip
    assert result.returncode == 0 and "Tested: 9" in result.stdout, result.stdout
