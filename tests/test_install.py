"""The main job from an installation outside the checkout, with no torch."""

import shutil
import subprocess
import sys

import pytest

from support import EXAMPLE, PAIRS, ROOT, assert_refused


def run(*arguments):
    return subprocess.run(arguments, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_a_fresh_installation_builds_the_default_model_and_scores(origin, tmp_path, monkeypatch):
    source = tmp_path / "source"
    for name in "runtime", "gml_native", "export", "train":
        built = shutil.ignore_patterns("__pycache__", "*.so")
        shutil.copytree(ROOT / name, source / name, ignore=built)
    for name in "pyproject.toml", "setup.py", "MANIFEST.in", "README.md", "LICENSE":
        shutil.copy(ROOT / name, source)
    if origin == "wheel":
        run(sys.executable, "-m", "build", "--outdir", "dist", source)  # By way of the sdist.
        url = next(tmp_path.glob("dist/*.whl")).as_uri()
    else:
        git = "git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.com"
        for step in ["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]:
            run(*git, *step)
        url = f"git+file://localhost{source}"
    run(sys.executable, "-m", "venv", "env")
    run("env/bin/pip", "install", "--quiet", "--no-compile", f"qmkit[cpu] @ {url}")
    shutil.rmtree(source)
    assert "torch" not in run("env/bin/pip", "list")
    monkeypatch.setenv("QM_CACHE", "cache")
    if origin == "git":
        run("env/bin/qm-export", "default", "--quantize")
    rows = [line.split("\t") for line in run("env/bin/qm-score", EXAMPLE).splitlines()[1:]]
    assert [tuple(row[:2]) for row in rows] == PAIRS
    assert [row[-1] for row in rows[:2]] == ["1", "0"]
    assert (tmp_path / "cache").exists() == (origin == "wheel")
    run("env/bin/qm-eval", EXAMPLE, "--report", "report.html")
    assert "<svg" in (tmp_path / "report.html").read_text("utf-8")
    labelled = ROOT / "export/check_pairs.tsv"
    refused = subprocess.run(["env/bin/qm-train", labelled], capture_output=True, encoding="utf-8")
    assert_refused(refused, 1, "[train] extra")
