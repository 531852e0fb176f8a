"""How the scripts choose their Python and keep their environments. Nothing here runs pip."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT

VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"
PYTHON = os.path.realpath(sys.executable)
VENV = Path("my env")


def write_command(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    """A copy of the scripts. As with pyenv, the Python on PATH works only in their checkout."""
    checkout = tmp_path / "check out"
    shutil.copytree(ROOT / "scripts", checkout / "scripts")
    (checkout / ".python-version").write_text(f"{VERSION}\n")
    shims = tmp_path / "shims"
    write_command(shims / f"python{VERSION}", f'[ -f .python-version ] && exec "{PYTHON}" "$@"')
    write_command(shims / "python3", "echo 3.0")
    for name in "bash", "dirname", "grep", "ls", "tr":
        (shims / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(shims))
    monkeypatch.delenv("PYTHON", raising=False)
    return checkout


def run(*arguments):
    return subprocess.run(arguments, capture_output=True, encoding="utf-8")


def make_venv():
    script = 'set -euo pipefail; source "check out/scripts/_environment"; make_venv "$1"'
    return run("bash", "-c", script, "bash", VENV)


def plant_venv(version=VERSION, python=PYTHON):
    """Lay out an environment by hand, which is much quicker than with pip in it."""
    write_command(VENV / "bin/pip", "")
    (VENV / "bin/python").symlink_to(python)
    (VENV / "pyvenv.cfg").write_text(f"home = {Path(python).parent}\nversion = {version}.1\n")
    (VENV / "installed").touch()


def assert_fresh(result):
    assert result.returncode == 0, result.stderr
    assert not (VENV / "installed").exists() and (VENV / "bin/pip").exists()
    said = run(VENV / "bin/python", "-c", "import sys; print(sys.version, sys.prefix)").stdout
    assert said == f"{sys.version} {VENV.absolute()}\n"


def test_the_checkouts_python_is_found_from_another_folder():
    assert run(f"python{VERSION}", "-V").returncode != 0
    assert_fresh(make_venv())


def test_an_environment_of_the_right_python_is_kept():
    plant_venv()
    assert make_venv().returncode == 0
    assert (VENV / "installed").exists()


@pytest.mark.parametrize("maker", [{"version": "3.0"}, {"python": "/gone/bin/python"}], ids=str)
def test_an_environment_of_another_python_is_rebuilt(maker):
    plant_venv(**maker)
    result = make_venv()
    assert_fresh(result)
    assert "rebuilding" in result.stderr


def test_a_folder_that_is_no_environment_is_left_alone(checkout):
    (checkout / ".venv").mkdir()
    (checkout / ".venv/notes.txt").touch()
    result = run(checkout / "scripts/score")
    assert result.returncode == 1 and "not a virtual environment" in result.stderr
    assert [path.name for path in (checkout / ".venv").iterdir()] == ["notes.txt"]


@pytest.mark.parametrize("script", ["score", "test", "benchmark", "benchmark-jobs"])
def test_one_line_says_why_a_missing_python_is_needed(checkout, script, monkeypatch):
    monkeypatch.delenv("QM_TEST_VENV", raising=False)
    (checkout / ".python-version").write_text("3.99\n")
    result = run(checkout / "scripts" / script)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1 and not result.stdout
    assert "Python 3.99" in line and "onnxruntime" in line and "pyenv install 3.99" in line
    assert not list(checkout.glob(".venv*"))


def test_an_environment_is_kept_until_there_is_a_python_to_rebuild_it(checkout):
    plant_venv()
    (checkout / ".python-version").write_text("3.99\n")
    assert make_venv().returncode == 1
    assert (VENV / "installed").exists()


def test_python_names_the_interpreter_but_not_another_version(monkeypatch):
    monkeypatch.setenv("PYTHON", "python3")
    result = make_venv()
    assert result.returncode == 1 and "PYTHON=python3 is not" in result.stderr
    Path(f"shims/python{VERSION}").unlink()
    Path("mine").symlink_to(PYTHON)
    monkeypatch.setenv("PYTHON", "./mine")
    assert_fresh(make_venv())
