"""Each command under signals, a full disk, a closed pipe, a rival, and input past its limits."""

import os
import resource
import shutil
import signal
import subprocess
import sys
from compression import gzip, zstd
from pathlib import Path

import pytest

from qmkit import Matcher
from servers import until
from support import EXAMPLE, FAQ, PAIRS, assert_refused, command, topic_pairs, write_pairs

JOBS = {
    "score": "qm-score pairs.tsv -o out/old",
    "search": "qm-search faq.tsv pairs.tsv --columns 1 -o out/old",
    "dedup": "qm-dedup some.tsv --columns 1 -o out/old",
    "eval": "qm-eval pairs.tsv --report out/old",
    "export": "qm-export checkpoint --quantize --force -o out/model",
    "bundle": "qm-bundle -o out/bundle",
}
WRITERS = {
    **JOBS,
    "xlsx": "qm-score pairs.tsv --format xlsx -o out/old",
    "parquet": "qm-score pairs.tsv --format parquet -o out/old",
    "index": "qm-search questions.txt --index out/faq.qmi",
    "train": "qm-train few.tsv --base checkpoint --epochs 1 -o out/checkpoint",
}


def contents():
    files = (path for path in Path("out").rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if ".qm-" not in str(path)}


@pytest.fixture
def earlier(small, checkpoint, monkeypatch):
    """Lay out inputs and earlier outputs, and return the latter."""
    monkeypatch.setenv("QM_MODEL", str(small))
    pairs, labels = topic_pairs(12_000, 0)
    write_pairs(Path("pairs.tsv"), pairs, labels)
    write_pairs(Path("some.tsv"), pairs[:2500], labels[:2500])
    write_pairs(Path("few.tsv"), pairs[:100], labels[:100])
    Path("questions.txt").write_text("\n".join(a for a, _ in pairs[:500]), "utf-8")
    Path("checkpoint").symlink_to(checkpoint)
    shutil.copy(FAQ, "faq.tsv")
    shutil.copytree(small, "out/model")
    Path("out/old").write_text("earlier results")
    Path("out/faq.qmi").write_text("qmkit index 1 earlier\n")
    return contents()


def start(line, **options):
    name, *arguments = line.split()
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    return subprocess.Popen(
        [Path(sys.executable).with_name(name), *arguments], **streams, **options
    )


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("job", JOBS)
def test_a_signal_midway_leaves_earlier_files_whole(job, number, earlier):
    process = start(JOBS[job], preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    until(lambda: any(Path("out").glob(".qm-*/draft")))
    process.send_signal(number)
    said = process.communicate(timeout=60)[1]
    assert contents() == earlier
    if number != signal.SIGKILL:
        assert process.returncode == 128 + number and "Traceback" not in said
        assert said.splitlines()[-1].startswith("error: stopped")
        assert not any(Path("out").glob(".qm-*"))


def test_a_signal_inside_a_finalizer_still_stops_the_command():
    code = """
import signal, time
from qmkit.commands import shell
class Signalled:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)
def job():
    Signalled()
    time.sleep(5)
    print("finished")
shell.run(job)
"""
    result = command("python", "-c", code)
    assert_refused(result, 128 + signal.SIGTERM, "stopped by SIGTERM")
    assert not result.stdout


@pytest.mark.parametrize("job", WRITERS)
def test_a_full_disk_is_one_line_and_leaves_earlier_files_whole(job, earlier):
    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (12_000, 12_000))

    result = command(*WRITERS[job].split(), preexec_fn=fill, env={"PYTHONDONTWRITEBYTECODE": "1"})
    assert_refused(result, 1, "space")
    assert contents() == earlier and not any(Path("out").glob(".qm-*"))


@pytest.mark.parametrize("job", ["search", "dedup", "eval"])
def test_a_closed_pipe_ends_it_quietly(job, earlier):
    process = start(JOBS[job].rsplit(maxsplit=2)[0])
    process.stdout.close()
    said = process.stderr.read()
    assert process.wait(60) == 1 and "error" not in said.lower()


@pytest.mark.parametrize("flags", ["", "--force"])
def test_two_exports_to_one_folder_leave_one_whole_model(flags, earlier):
    rivals = [
        start(f"qm-export checkpoint -o out/new {flags} {more}") for more in ("", "--quantize")
    ]
    said = [process.communicate(timeout=120)[1] for process in rivals]
    statuses = sorted(process.returncode for process in rivals)
    assert statuses == [0, 2] or (flags and statuses == [0, 0]), said
    assert len(Matcher.load("out/new").score(PAIRS)) == len(PAIRS)
    assert not any(Path("out").glob(".qm-*"))


def test_a_swapped_file_of_a_model_is_refused_by_every_command(small, cross, earlier):
    shutil.copy(cross / "weights.bin", shutil.copytree(small, "mixed"))
    for line in *(JOBS[job] for job in JOBS if job != "export"), "qm-serve --port 0":
        assert_refused(command(*line.split(), "-m", "mixed"), 2, "weights.bin", "damaged")
    assert contents() == earlier


def test_a_built_default_model_needs_no_network_and_nothing_writable(default):
    sealed = "unshare", "--map-root-user", "--mount", "--net", "sh", "-c"
    if not shutil.which("unshare") or subprocess.run([*sealed, "true"]).returncode:
        pytest.skip("needs namespaces")
    script = 'for each in "$QM_CACHE" "$TMPDIR"; do mount --bind -o ro "$each" "$each"; done; "$@"'
    line = Path(sys.executable).with_name("qm-search"), FAQ, "-q", "电子发票怎么开"
    env = {**os.environ, "TMPDIR": str(Path.cwd())}
    assert b"invoice" in subprocess.check_output([*sealed, script, "sh", *line], env=env)


@pytest.mark.parametrize(
    ("start_of_file", "filler", "limit"),
    [
        (b"", b"a", "2,000,000"),
        (b'text_a,text_b\na,"', b"a\n", "100,000"),
        (b'[{"question": "', b"a", "32,000,000"),
        (b'[{"question": ', b"[", "32 levels"),
        (b"", b"question\t" * 2000 + b"\n", "1,000 columns"),
    ],
    ids=["line", "cell", "value", "depth", "columns"],
)
@pytest.mark.parametrize("codec", [gzip, zstd], ids=["gzip", "zstd"])
def test_gigabytes_past_a_limit_are_refused_under_a_memory_cap(start_of_file, filler, limit, codec):
    block = codec.compress(filler * (10_000_000 // len(filler)))
    Path("huge").write_bytes(codec.compress(start_of_file) + block * 120)

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    for line in ["qm-score"], ["qm-dedup"], ["qm-search", "-q", "a"], ["qm-eval", EXAMPLE, "--faq"]:
        result = command(*line, "huge", preexec_fn=cap, env={"OMP_NUM_THREADS": "1"})
        assert_refused(result, 2, limit)
