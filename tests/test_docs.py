"""The manual is true: its programs print what they say, its commands run, and its links hold."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from c_programs import compile_c, run_c
from support import BUILT_IN, ROOT, STORED, command, python, tiny, topic_pairs, write_pairs

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
ELSEWHERE = "scripts/", "pip install", "python benchmarks/", "cibuildwheel"
"""Benchmarks, this test run, and what test_install.py runs."""


def blocks(language):
    found = [
        (f"{page.stem}-{number}", code)
        for page in PAGES
        for number, code in enumerate(
            re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.S), 1
        )
    ]
    return [pytest.param(code, id=name) for name, code in found]


@pytest.fixture(autouse=True)
def examples(private_directory):
    Path("examples").symlink_to(ROOT / "examples")


@pytest.mark.parametrize("code", blocks("python"))
def test_a_python_example_prints_what_it_says(code, default):
    said = python(code)
    assert f"# {said}\n" in code if "print(" in code else said == ""


@pytest.mark.parametrize("code", blocks("c"))
def test_a_c_example_prints_what_it_says(code, default):
    Path("main.c").write_text(code, "utf-8")
    program = compile_c("main.c", "main", command("qm-config", "--cflags", "--libs").stdout)
    assert f"/* {run_c(program, env={'QM_CACHE': default.folder.parent}).strip()} */" in code


@pytest.mark.parametrize("session", blocks("console"))
def test_a_session_shows_what_it_says(session, default):
    line, shown = session.removeprefix("$ ").split("\n", 1)
    assert command(*shlex.split(line), check=True).stdout == shown


def lay_out_files():
    """Write the files that the manual supposes its reader to have."""
    pairs, labels = topic_pairs(460, 0)
    for name, part in (
        ("pairs", slice(300)),
        ("labelled", slice(300, 400)),
        ("test", slice(400, 460)),
    ):
        write_pairs(Path(f"{name}.tsv"), pairs[part], labels[part])
    write_pairs(Path("new.tsv"), BUILT_IN.pairs[:5])
    Path("pairs.csv").write_text(Path("new.tsv").read_text("utf-8").replace("\t", ","), "utf-8")
    Path("pairs.jsonl").write_text('{"text_a": "退款", "text_b": "密码"}\n', "utf-8")
    Path("questions.txt").write_text("\n".join(a for a, _ in topic_pairs(50, 1)[0]), "utf-8")
    Path("shards").mkdir()
    shutil.copy("new.tsv", "shards")
    Path("main.c").write_text(blocks("c")[0].values[0], "utf-8")
    tiny(Path("my-checkpoint"), "BertModel", initializer_range=0.05)


# To be quick, the commands get a tiny model in place of any pretrained one, and each may replace
# what the line before it wrote.
QUICK = """
set -eo pipefail
qm-train() {
    case "$*" in *--distill*) set -- "$@" --layers 1 ;; *) set -- "$@" --base my-checkpoint ;; esac
    command qm-train "$@" --epochs 2 --learning-rate 0.003 --force
}
accelerate() { command accelerate "$@" --base my-checkpoint --epochs 1; }
qm-export() {
    if [[ $1 == default || $1 == */ms-marco* ]]; then set -- my-checkpoint "${@:2}"; fi
    command qm-export "$@" --force
}
"""


@pytest.mark.parametrize("script", blocks("sh"))
def test_the_commands_run(script, default, small):
    lines = [line for line in script.splitlines() if not line.startswith(ELSEWHERE)]
    if not lines:
        for name in re.findall(r"(?:scripts|benchmarks)/\S+", script):
            assert (ROOT / name).is_file()
        return
    lay_out_files()
    if "-m qm-model" in script:
        shutil.copytree(small, "qm-model")
    if "qm-export --quantize --gml" in script:
        shutil.copytree(STORED / "checkpoint-1", "qm-checkpoint")
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    shell = [
        "bash",
        "-c",
        QUICK + "trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n" + "\n".join(lines),
    ]
    result = subprocess.run(shell, env=env, capture_output=True, encoding="utf-8", timeout=400)
    assert result.returncode == 0 and "error" not in result.stdout, result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^#)]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]
