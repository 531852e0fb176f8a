"""The main jobs from an installation outside the checkout, with no torch."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from c_programs import HOSTS, build_closest, compile_c, run_c
from support import EXAMPLE, FAQ, PAIRS, ROOT, assert_refused

ENV = Path("my 环境")


def run(*arguments):
    return subprocess.run(arguments, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def refused(*arguments):
    return subprocess.run(arguments, capture_output=True, encoding="utf-8")


@pytest.fixture
def source(tmp_path, monkeypatch):
    source = tmp_path / "source"
    for name in "runtime", "gml_native", "export", "train":
        built = shutil.ignore_patterns("__pycache__", "*.so")
        shutil.copytree(ROOT / name, source / name, ignore=built)
    for name in "pyproject.toml", "setup.py", "MANIFEST.in", "README.md", "LICENSE":
        shutil.copy(ROOT / name, source)
    shutil.copy(ROOT / ".python-version", source)
    monkeypatch.setenv("QM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("CFLAGS", "-O0 -g0")  # Optimizing is most of a build's time.
    return source


def install(source, url):
    run(sys.executable, "-m", "venv", ENV)
    run(ENV / "bin/pip", "install", "--quiet", "--no-compile", f"qmkit[cpu] @ {url}")
    shutil.rmtree(source)
    assert "torch" not in run(ENV / "bin/pip", "list")


def score_the_example():
    rows = [line.split("\t") for line in run(ENV / "bin/qm-score", EXAMPLE).splitlines()[1:]]
    assert [tuple(row[:2]) for row in rows] == PAIRS
    assert [row[-1] for row in rows[:2]] == ["1", "0"]
    return rows


def test_a_wheel_serves_c_and_makes_a_bundle_that_outlives_it(source, tmp_path, small):
    run(sys.executable, "-m", "build", "--outdir", "dist", source)  # By way of the sdist.
    wheel = next(tmp_path.glob("dist/*.whl"))
    install(source, wheel.as_uri())
    flags = run(ENV / "bin/qm-config", "--cflags", "--libs")
    host = compile_c(HOSTS / "threads.c", "threads", flags)
    assert run_c(host, "settings", "default", env=os.environ) == ""  # It builds the model.
    assert list(tmp_path.glob("cache/default-*"))
    (question, same, _, score, _), (other, *_), *_ = score_the_example()
    run(ENV / "bin/qm-eval", EXAMPLE, "--report", "report.html")
    assert "<svg" in Path("report.html").read_text("utf-8")
    assert list(ENV.glob("lib/*/site-packages/qmkit/serve/page/index.html"))
    labelled = ROOT / "export/check_pairs.tsv"
    assert_refused(refused(ENV / "bin/qm-train", labelled), 1, "[train] extra")

    # This Python has neither qmkit nor numpy until libqm adds its own environment.
    library = Path(run(ENV / "bin/qm-config", "--prefix").strip(), "lib/libqm.so")
    bare = os.path.realpath(sys.executable), "-S", HOSTS / "python_host.py"
    assert 0 <= float(run_c(*bare, library, small, "CDLL")) <= 1

    run(ENV / "bin/qm-bundle")
    moved = shutil.copytree("qm-bundle", tmp_path / "else where", copy_function=shutil.copyfile)
    for folder in "qm-bundle", ENV, "cache":
        shutil.rmtree(folder)
    assert run_c(build_closest(moved), moved / "model", question, other, same) == f"{same}\n"
    linking = f"'-I{moved}/include' '{moved}/lib/libqm.so' '-Wl,-rpath,{moved}/lib'"
    service = compile_c(ROOT / "examples/c/service.c", "service", linking)
    reply = run_c(service, moved / "model", "2", text=f"{question}\t{same}\n").split()
    assert float(reply[1]) == pytest.approx(float(score), abs=2e-6)
    searcher = compile_c(HOSTS / "search.c", "search", linking)
    assert "\tbalance\t" in run_c(searcher, "table", moved / "model", FAQ, text=same).split("\n")[0]
    shutil.rmtree(next(moved.glob("python/lib/python*/encodings")))
    plugin = compile_c(HOSTS / "plugin.c", "plugin", f"'-I{moved}/include'")
    assert "incomplete" in run_c(plugin, moved / "lib/libqm.so", moved / "model", status=1)


def test_the_readmes_first_command_sets_everything_up(source, small):
    for name in "scripts", "examples":
        shutil.copytree(ROOT / name, source / name)
    assert len(run(source / "scripts/score", EXAMPLE, "-m", small).splitlines()) == len(PAIRS) + 1
    assert run(source / ".venv/bin/qm-search", FAQ, "-q", "退款", "-m", small).startswith("query")
    assert_refused(refused(source / ".venv/bin/qm-serve", "-m", small), 1, "[serve] extra")
    for flag, value, extra in ("--ray", "local", "[ray]"), ("-o", "a.parquet", "[parquet]"):
        result = refused(source / ".venv/bin/qm-score", EXAMPLE, "-m", small, flag, value)
        assert_refused(result, 1, extra)


def test_a_git_url_scores_even_if_python_has_no_shared_library(source, tmp_path, checkpoint):
    git = "git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.com"
    for step in ["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]:
        run(*git, *step)
    install(source, f"git+file://localhost{source}")
    assert "-lqm" in run(ENV / "bin/qm-config", "--libs")

    # Move the environment to a copy of its Python that has no libpython beside it.
    name, base = f"python{sysconfig.get_python_version()}", tmp_path / "base"
    for folder in "bin", "lib":
        (base / folder).mkdir(parents=True)
    shutil.copy(sys.executable, base / "bin" / name)
    (base / "lib" / name).symlink_to(sysconfig.get_path("stdlib"))
    (ENV / "pyvenv.cfg").write_text(f"home = {base}/bin\ninclude-system-site-packages = false\n")
    for link in ENV.glob("bin/python*"):
        link.unlink()
        link.symlink_to(base / "bin" / name)
    assert_refused(refused(ENV / "bin/qm-config", "--libs"), 1, f"lib{name}.so", "--enable-shared")
    run(ENV / "bin/qm-export", checkpoint, "--quantize")
    assert len(run(ENV / "bin/qm-score", EXAMPLE).splitlines()) == len(PAIRS) + 1
    assert not Path("cache").exists()
