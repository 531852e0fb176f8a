"""The server's bounds, its queue, its signals and who may reach it."""

import json
import shutil
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from pathlib import Path

import pytest

from qmkit import Matcher
from qmkit.serve import Limits, create_app
from servers import Served, figure, running, until
from support import BUILT_IN, FAQ, assert_refused, command, topic_pairs

JSON = {"content-type": "application/json"}


class Held(Matcher):
    """A real model that scores only while it is let go, and notes its batches."""

    def stream(self, windows, **options):
        pairs = [pair for window in windows for pair in window]
        self.free.wait(60)
        self.batches.append(pairs)
        if ("fail", "secret") in pairs:
            raise ValueError(f"cannot read {pairs}")
        return super().stream([pairs], **options)


@pytest.fixture
def held(small):
    matcher = copy(Matcher.load(small))
    matcher.__class__, matcher.free, matcher.batches = Held, threading.Event(), []
    matcher.free.set()
    yield matcher
    matcher.free.set()


def ask(client, pairs):
    return client.post("/score", json={"pairs": pairs})


def start_request(port, pairs, *, whole=True):
    body = json.dumps({"pairs": pairs}).encode()
    head = f"POST /score HTTP/1.1\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    link = socket.create_connection(("127.0.0.1", port), 60)
    link.sendall(f"{head}\r\nHost: localhost\r\n\r\n".encode() + body * whole)
    return link


def test_requests_share_batches_and_each_gets_its_own_scores(small):
    pairs = topic_pairs(3000, 0)[0]
    calls = [pairs[at : at + (300 if at % 1000 == 0 else at % 3 + 1)] for at in range(0, 3000, 10)]
    with Served(small) as server, ThreadPoolExecutor(32) as pool:
        replies = list(pool.map(lambda own: ask(server, own).json()["results"], calls))
        assert figure(server, "te_queue_size") == 0
    matcher = Matcher.load(small)
    for own, reply in zip(calls, replies, strict=True):
        assert [each["score"] for each in reply] == pytest.approx(matcher.score(own), abs=1e-5)


def test_a_full_queue_says_429_while_health_answers_and_abandoned_work_is_dropped(held):
    app = create_app(held, limits=Limits(max_queue=6, max_requests=5))
    held.free.clear()
    held.batches.clear()
    with running(app) as client, ThreadPoolExecutor(4) as pool:
        waiting = []
        for number in range(3):
            waiting.append(pool.submit(ask, client, [["退款", str(number)]]))
            until(lambda: figure(client, "te_queue_size") == len(waiting))
        with start_request(client.base_url.port, [["gone", "away"]] * 2):
            until(lambda: figure(client, "te_queue_size") == 5)
            refused = ask(client, [["a", "b"]] * 2)
            assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
            assert "--max-queue" in refused.text and client.get("/health").status_code == 200
            with start_request(client.base_url.port, [], whole=False):
                until(lambda: figure(client, 'te_request_count{method="/score"}') == 6)
                assert "--max-requests" in ask(client, []).text
        until(lambda: figure(client, 'te_request_failure{err="abandoned"}') == 2)
        held.free.set()
        assert [reply.result().status_code for reply in waiting] == [200] * 3
    assert held.batches == [[("退款", "0")], [("退款", "1"), ("退款", "2")]]


def test_a_large_request_does_not_hold_up_a_small_one(held):
    app = create_app(held, limits=Limits(max_batch=1))
    held.free.clear()
    held.batches.clear()
    with running(app) as client, ThreadPoolExecutor(2) as pool:
        pool.submit(ask, client, [["large", "a"]] * 5)
        until(lambda: figure(client, "te_queue_size") == 5)
        pool.submit(ask, client, [["small", "a"]])
        until(lambda: figure(client, "te_queue_size") == 6)
        held.free.set()
    assert [batch[0][0] for batch in held.batches] == ["large", "small", *["large"] * 4]


def test_a_failure_names_no_text_and_the_server_goes_on(held, caplog):
    with running(create_app(held)) as client:
        failed = ask(client, [["fail", "secret"]])
        assert ask(client, [["a", "b"]]).status_code == 200
    assert failed.status_code == 424 and "ValueError" in caplog.text
    assert "secret" not in failed.text + caplog.text


def test_each_limit_holds_exactly_and_is_named(small):
    with Served(small, "--max-body", 200, "--max-pairs", 3) as server:

        def post(content):
            return server.post("/score", content=content, headers=JSON)

        body = b'{"pairs": []}'.ljust(200)
        assert post(body).status_code == post(iter([body])).status_code == 200
        for reply in post(body + b" "), post(iter([body, b" "])):
            assert reply.status_code == 413 and "--max-body" in reply.text
        assert ask(server, [["a", "b"]] * 3).status_code == 200
        reply = ask(server, [["a", "b"]] * 4)
        assert reply.status_code == 422 and "--max-pairs" in reply.text
        reply = server.post("/rerank", json={"query": "a" * 100, "texts": ["b"] * 2})
        assert reply.status_code == 422 and "--max-body" in reply.text
        with start_request(server.port, [["a" * 999, "b"]], whole=False) as link:
            assert link.recv(12) == b"HTTP/1.1 413"  # Before any of the body.
        with socket.create_connection(("127.0.0.1", server.port), 60) as link:
            link.sendall(b"GET / HTTP/1.1\r\nX: " + b"a" * 66_000)
            assert link.recv(12) == b"HTTP/1.1 431"


def test_sigterm_finishes_accepted_work_and_no_text_is_logged(default):
    pairs = [(f"{a} {number}", b) for number in range(2) for a, b in BUILT_IN.pairs]
    with Served("default") as server, ThreadPoolExecutor(3) as pool:
        server.get("/score?q=hidden")
        server.post("/score", json={"pairs": "hidden"})
        replies = [pool.submit(ask, server, pairs) for _ in range(3)]
        until(lambda: figure(server, 'te_request_count{method="/score"}') == 4)
        server.process.terminate()
        assert [len(reply.result().json()["results"]) for reply in replies] == [480] * 3
        server.wait_for("stopped")
        assert server.process.wait(60) == 0
    assert "hidden" not in server.log and pairs[0][1] not in server.log


def test_sighup_reads_the_faq_again_and_keeps_the_old_one_on_an_error(small):
    faq = Path(shutil.copy(FAQ, "faq.tsv"))
    with Served(small, "--faq", faq) as server:
        for text, said in ("question\tanswer\n退款\tnew\n", "now serving"), ("", "stays as it was"):
            faq.write_text(text, "utf-8")
            server.process.send_signal(signal.SIGHUP)
            server.wait_for(said)
            [hit] = server.post("/search", json={"query": "退款"}).json()["hits"]
            assert hit["answer"] == "new"


def test_it_is_private_unless_told_otherwise(small):
    def serve(*options, **env):
        return command("qm-serve", "-m", small, *options, env=env)

    for host in "0.0.0.0", "":
        assert_refused(serve("--host", host), 2, "QM_API_KEY", "--no-auth")
    assert_refused(serve("--host", "0.0.0.0", QM_API_KEY=""), 2, "API key")
    assert_refused(command("qm-serve", env={"QM_MODEL": str(small)}), 2, "--model")
    with Served(small) as server, Served(small, "--no-auth") as opened:
        assert "http://127.0.0.1:" in server.log
        assert_refused(serve("--port", server.port), 1, "in use")
        for host, status in ("localhost:1", 200), ("[::1]:1", 200), ("rebound.example", 403):
            assert server.get("/info", headers={"host": host}).status_code == status
            assert opened.get("/info", headers={"host": host}).status_code == 200
