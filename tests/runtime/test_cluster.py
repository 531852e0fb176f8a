"""Folders and Parquet, on one machine and on a Ray cluster."""

import signal
import socket
import subprocess
import sys
from datetime import date
from decimal import Decimal
from pathlib import Path

import psutil
import pyarrow as arrow
import pyarrow.parquet as parquet
import pytest

from servers import until
from support import PAIRS, assert_refused, command, records, topic_pairs, write_pairs

TABLE = arrow.table(
    {
        "id": arrow.array([1, None], arrow.int32()),
        "question1": [PAIRS[0][0], None],
        "question2": [PAIRS[0][1].encode(), b"what"],
        "day": [date(2020, 1, 2), None],
        "price": [Decimal("1.50"), None],
        "tags": [["a"], []],
        "weight": [float("nan"), 0.5],
        "label": [1.0, float("nan")],
    }
)


def test_parquet_keeps_its_columns_and_types(small):
    parquet.write_table(TABLE, "pairs.bin")
    command("qm-score", "pairs.bin", "-m", small, "-o", "scored.parquet", check=True)
    scored = parquet.read_table("scored.parquet")
    assert list(scored.schema)[:-2] == list(TABLE.schema)
    assert scored.select(range(6)) == TABLE.select(range(6))
    rows = records(command("qm-score", "pairs.bin", "-m", small, "--format", "jsonl"))
    assert [row["score"] for row in rows] == scored["score"].to_pylist()
    assert (rows[0]["question2"], rows[1]["match"]) == (PAIRS[0][1], None)
    Path("cut").write_bytes(Path("pairs.bin").read_bytes()[:-20])
    assert_refused(command("qm-score", "cut", "-m", small), 2, "Parquet")


def test_a_folder_is_one_table(small):
    Path("in/deep").mkdir(parents=True)
    write_pairs(Path("in/b.tsv"), PAIRS[:2])
    Path("in/deep/c.csv").write_text("file,text_b,text_a\nx,what,how do\n")
    parquet.write_table(TABLE[:0], "in/a.parquet")
    for name in "in/_SUCCESS", "in/.hidden":
        Path(name).write_text("not pairs")
    rows = records(command("qm-score", "in", "-m", small, "--format", "jsonl"))
    assert [row["file"] for row in rows] == ["b.tsv", "b.tsv", "deep/c.csv"]
    assert (rows[2]["text_a"], rows[2]["input_file"]) == ("how do", "x")
    assert_refused(command("qm-score", "in", "-m", small, "-o", "in/out.tsv"), 2, "outside")
    Path("in/notes.txt").write_text("not pairs")
    assert_refused(command("qm-score", "in", "-m", small), 2, "notes.txt")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def test_an_absent_cluster_or_gml_is_refused_at_once(small):
    pairs = write_pairs(Path("pairs.tsv"), PAIRS)
    for options, status, words in [
        ([f"127.0.0.1:{free_port()}"], 1, "no Ray cluster"),
        (["ray://127.0.0.1:1"], 2, "HOST:PORT"),
        (["local", "--gml"], 2, "GML"),
    ]:
        assert_refused(command("qm-score", pairs, "-m", small, "--ray", *options), status, words)


@pytest.fixture
def cluster(monkeypatch):
    """Yield a head with no CPUs, and its two worker nodes."""
    for name in "RAY_USAGE_STATS_ENABLED", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER":
        monkeypatch.setenv(name, "0")  # With the second, Ray keeps to the loopback address.
    from ray.cluster_utils import Cluster

    small = {"object_store_memory": 200 << 20, "include_dashboard": False}
    cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, **small})
    yield cluster, [cluster.add_node(num_cpus=1, **small) for _ in range(2)]
    cluster.shutdown()


def actors_of(node):
    [raylet] = node.all_processes["raylet"]
    children = psutil.Process(raylet.process.pid).children(recursive=True)
    return [child for child in children if "_Actor" in " ".join(child.cmdline())]


def test_every_row_comes_out_once_though_workers_are_killed(small, cluster):
    cluster, nodes = cluster
    Path("in").mkdir()
    path = Path("out")
    pairs = [(f"{a} {at}" * 3, b) for at, (a, b) in enumerate(topic_pairs(50_000, 0)[0])]
    write_pairs(Path("in/a.tsv"), [*pairs[:20_000], ("", "a")])
    parquet.write_table(
        arrow.table(list(zip(*pairs[20_000:], strict=True)), ["text_a", "text_b"]), "in/b"
    )
    line = [Path(sys.executable).with_name("qm-score"), "in", "-m", small, "--ray", cluster.address]
    with (
        path.open("wb") as out,
        subprocess.Popen(line, stdout=out, stderr=subprocess.PIPE) as job,
    ):
        until(
            lambda: (
                job.poll() is not None or (path.stat().st_size > 1e5 and all(map(actors_of, nodes)))
            )
        )
        for actor in actors_of(nodes[0]):
            actor.send_signal(signal.SIGKILL)
        killed_at = path.stat().st_size
        cluster.remove_node(nodes[1], allow_graceful=False)
        assert job.wait(200) == 0, job.stderr.read()
    assert 0 < killed_at < path.stat().st_size * 0.9
    alone = command("qm-score", "in", "-m", small).stdout.splitlines()
    shared = path.read_text("utf-8").splitlines()
    assert len(shared) == len(alone) == 50_002 and shared[0] == alone[0]
    for ours, theirs in zip(shared[1:], alone[1:], strict=True):
        (*cells, score, _), (*same, expected, _) = ours.split("\t"), theirs.split("\t")
        assert cells == same and abs(float(score or -1) - float(expected or -1)) < 2e-6
