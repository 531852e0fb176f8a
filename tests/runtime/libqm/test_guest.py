"""libqm in other people's processes. The hosts are the C files and python_host.py, here."""

import shutil
import sys
import sysconfig

import pytest

from c_programs import HOSTS, PAIR, compile_c, run_c
from qmkit import Matcher
from qmkit.libqm.installation import LIBRARY, PREFIX, python_library
from support import topic_pairs, write_pairs


@pytest.fixture(scope="module")
def expected(small):
    return pytest.approx(Matcher.load(small).score([PAIR])[0], abs=1e-7)


@pytest.mark.parametrize(
    "scenario",
    ["first_call", "sharing", "overlapping", "reloading", "cancelling", "small_stack", "exiting"],
)
def test_a_threaded_host(host, small, scenario):
    assert run_c(host("threads"), scenario, small) == ""


@pytest.mark.parametrize(
    "scenario", ["prefork", "after_loading", "under_traffic", "during_a_long_call"]
)
def test_a_host_that_forks(host, small, scenario):
    assert run_c(host("forks"), scenario, small) == ""


def test_a_model_outlives_the_overwriting_of_its_files(host, default):
    shutil.copytree(default.folder, "model")
    assert run_c(host("threads"), "overwritten", "model") == ""


def test_the_hosts_settings_stay_and_pythons_variables_are_ignored(host, small, tmp_path):
    (tmp_path / "numpy.py").write_text("raise SystemExit('from the working directory')")
    env = {
        "EVIDENCE": write_pairs(tmp_path / "evidence.tsv", *topic_pairs(200, 0)),
        "LANG": "C.UTF-8",
        "PYTHONHOME": "/absent",
        "PYTHONPATH": tmp_path,
        "PYTHONVERBOSE": 1,
    }
    assert run_c(host("threads"), "settings", small, env=env) == ""


def test_it_is_opened_locally_and_closed_three_times(small, expected, tmp_path):
    plugin = compile_c(HOSTS / "plugin.c", "plugin", f"'-I{PREFIX}/include'")
    (tmp_path / "link.so").symlink_to(LIBRARY)
    assert list(map(float, run_c(plugin, "./link.so", small).split())) == [expected] * 3
    shutil.copy(LIBRARY, "alone.so")
    assert "qm-bundle" in run_c(plugin, "./alone.so", small, status=1)


@pytest.mark.parametrize("loader", ["CDLL", "PyDLL"])  # The second keeps the GIL.
def test_a_python_host(small, expected, loader):
    said = run_c(sys.executable, HOSTS / "python_host.py", LIBRARY, small, loader)
    assert float(said) == expected


def test_a_c_host_with_its_own_python_that_it_shuts_down(small, flags):
    library = python_library()
    python = f"'-I{sysconfig.get_path('include')}' '{library}' '-Wl,-rpath,{library.parent}'"
    program = compile_c(HOSTS / "embedder.c", "embedder", f"{flags} {python}")
    env = {"PATH": sysconfig.get_path("scripts")}  # Py_Initialize takes the python3 there.
    assert run_c(program, small, env=env) == "the host still prints\n"
