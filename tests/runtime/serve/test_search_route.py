"""Filters, suggestions and thresholds over HTTP."""

import json
import signal
import socket
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from qmkit import Index, InputError, Matcher
from qmkit.scoring.threshold import threshold_text
from qmkit.serve import Limits, create_app
from servers import Served, figure, running, until
from support import PAIRS

QUESTIONS = ["怎么退款", "密码忘了怎么办", "how do I pay", "what is the fee"]
ENTRIES = [
    {"question": question, "answer": f"{tenant} {at}", "tenant": tenant, "tier": at, **more}
    for tenant, count, more in [("north", 4, {"live": True}), ("南", 2, {"live": None})]
    for at, question in enumerate(QUESTIONS[:count])
]


@pytest.fixture(scope="module")
def matcher(small):
    return Matcher.load(small)


@pytest.fixture(scope="module")
def index(matcher):
    return Index.build(matcher, ENTRIES)


@pytest.fixture(scope="module")
def client(matcher, index):
    with running(create_app(matcher, index)) as client:
        yield client


def search(client, where, query=QUESTIONS[0]):
    return client.post("/search", json={"query": query, "top_k": 9, "where": where})


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        (None, {0, 1, 2, 3, 4, 5}),
        ({}, {0, 1, 2, 3, 4, 5}),
        ({"Tenant": "南"}, {4, 5}),
        ({"tenant": "north", "tier": [1, "2", 3.0]}, {1, 2, 3}),
        ({"live": True}, {0, 1, 2, 3}),
        ({"live": None}, {4, 5}),
        ({"tenant": "west"}, set()),
        ({"tenant": []}, set()),
    ],
    ids=str,
)
def test_a_filter_gives_only_its_entries_and_their_own_threshold(client, index, where, rows):
    reply = search(client, where).json()
    assert {hit["row"] for hit in reply["hits"]} == rows
    assert reply["threshold"] == (index.filtered(where) or index).threshold
    if where == {"Tenant": "南"}:
        assert reply["threshold"] != index.threshold
    assert all(hit["match"] == (hit["score"] >= reply["threshold"]) for hit in reply["hits"])


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ({"region": "north"}, "'region'; use one of ['question', 'answer', 'tenant'"),
        ({"tenant": {"in": "north"}}, "$.where"),
        ({"tenant": [["north"]]}, "$.where"),
        ("tenant=north", "$.where"),
        ({"tenant": "n" * 4084}, "4,096 bytes"),
        ({"tier": list(range(2000))}, "4,096 bytes"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_filter_is_refused_with_its_cause(client, where, cause):
    reply = search(client, where)
    assert reply.status_code == 422 and cause in reply.json()["error"]


def test_a_filter_of_the_largest_size_is_taken(client):
    assert search(client, {"tenant": "n" * 4083}).json()["hits"] == []


def test_openapi_describes_filters_and_suggestions(client):
    schemas = client.get("/openapi.json").json()["components"]["schemas"]
    assert "4,096 bytes" in json.dumps(schemas["SearchRequest"]["properties"]["where"])
    assert "suggest" in schemas["Found"]["required"]


def test_a_slow_filter_holds_up_only_other_new_filters(matcher):
    index, free, asked = Index.build(matcher, ENTRIES), threading.Event(), []

    def filtered(where):
        if where:
            asked.append(where)
            assert free.wait(60)
        return Index.filtered(index, where)

    index.filtered, north, south = filtered, {"tenant": "north"}, {"tenant": "南"}
    app = create_app(matcher, index, limits=Limits(max_requests=4))
    with running(app) as client, ThreadPoolExecutor(1) as pool:
        try:
            free.set()
            search(client, north)
            free.clear()
            slow = pool.submit(search, client, south)
            until(lambda: south in asked)
            body = json.dumps({"query": "a", "where": {"tier": 1}})
            with socket.create_connection(("127.0.0.1", client.base_url.port), 60) as leaving:
                leaving.sendall(
                    "POST /search HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
                    f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
                )
                until(lambda: figure(client, 'te_request_count{method="/search"}') == 3)
                refused = search(client, {"tier": 2})
                assert refused.status_code == 429 and "new filters" in refused.text
                for where, status in (None, 200), ({"TENANT": ["north"]}, 200), ({"no": 1}, 422):
                    assert search(client, where).status_code == status
            until(lambda: figure(client, 'te_request_failure{err="abandoned"}') == 1)
            assert not slow.done()
        finally:
            free.set()
        assert len(slow.result().json()["hits"]) == 2
        assert search(client, {"tier": 2}).status_code == 200
    assert asked == [north, south, {"tier": 2}]


def test_a_replaced_index_is_freed_and_its_filters_are_not_used(matcher):
    app = create_app(matcher, Index.build(matcher, ENTRIES))
    with running(app) as client:
        assert len(search(client, {"tenant": "north"}).json()["hits"]) == 4
        earlier = weakref.ref(app.state.service.index.filtered({"tenant": "north"}))
        app.state.service.index = Index.build(matcher, ENTRIES[1:])
        assert len(search(client, {"tenant": "north"}).json()["hits"]) == 3
        until(lambda: earlier() is None)


def test_without_a_faq_the_threshold_is_that_of_pairs(small, matcher):
    scores = matcher.score(PAIRS)
    threshold = float(threshold_text(float(scores.max())))
    with Served(small, "--threshold", threshold) as server:
        reply = server.post("/score", json={"pairs": PAIRS}).json()
        assert reply["threshold"] == server.get("/info").json()["threshold"] == threshold
    assert [each["match"] for each in reply["results"]] == (scores == scores.max()).tolist()
    assert f"threshold {threshold_text(threshold)}" in server.log
    with pytest.raises(InputError, match="from 0 to 1"):
        create_app(matcher, threshold=2)


def reloaded(server, changes):
    """Return the threshold after a SIGHUP, which the log must name with the changes."""
    server.process.send_signal(signal.SIGHUP)
    server.wait_for(changes)
    logged = server.wait_for(r"now serving that FAQ, threshold (\S+)")[1]
    threshold = search(server, None).json()["threshold"]
    assert logged == threshold_text(threshold)
    return threshold


def test_with_a_faq_the_threshold_is_that_of_search_and_outlasts_reloads(small, matcher, index):
    faq = Path("faq.json")
    faq.write_text(json.dumps(ENTRIES[:5]))
    with Served(small, "--faq", faq, "--threshold", 0.987) as server:
        assert "threshold 0.987 as given" in server.log
        assert search(server, {"tenant": "南"}).json()["threshold"] == 0.987
        assert server.post("/score", json={"pairs": []}).json()["threshold"] == matcher.threshold
        faq.write_text(json.dumps(ENTRIES[2:]))
        assert reloaded(server, "1 entr.* came and 2 went") == 0.987
        faq.unlink()
        index.with_threshold(0.5).save(faq)
        assert reloaded(server, "2 entries came and 0 went") == 0.987


def test_a_calibrated_threshold_outlasts_reloads_until_a_file_has_its_own(small, matcher, index):
    queries = [(f"{entry['question']} 呢", entry["answer"]) for entry in ENTRIES]
    queries += [(f"who is {number}", None) for number in range(20)]
    calibrated = index.calibrated(queries, column="answer", false_answers=0.3)
    assert calibrated.threshold != index.threshold
    calibrated.save(faq := Path("faq.json"))
    with Served(small, "--faq", faq) as server:
        Index.build(matcher, ENTRIES[1:]).save(faq)
        assert reloaded(server, "0 entries came and 1 went") == calibrated.threshold
        faq.write_text(json.dumps(ENTRIES[3:]))
        assert reloaded(server, "0 entries came and 2 went") == calibrated.threshold
        faq.unlink()
        index.with_threshold(0.5).save(faq)
        assert reloaded(server, "3 entries came and 0 went") == 0.5
