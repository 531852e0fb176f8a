"""Building against libqm: its flags, its symbols and the examples."""

import re
import subprocess
import tomllib

import pytest

from c_programs import build_closest, compile_c, run_c
from qmkit.libqm.installation import LIBRARY, PREFIX
from support import PAIRS, ROOT, assert_refused, command


def output(*line):
    return subprocess.check_output(line, text=True)


def test_the_headers_functions_are_exported_and_nothing_else():
    declared = re.findall(r"^QM_API .*?(qm_\w+)\(", (PREFIX / "include/qm.h").read_text(), re.M)
    exported = output("nm", "-D", "--defined-only", "--format=just-symbols", LIBRARY).split()
    assert sorted(exported) == sorted(declared) and "qm_score" in declared
    assert not re.search("PATH|libpython", output("readelf", "-d", LIBRARY))


def test_the_header_is_c99_and_has_the_packages_version():
    header = PREFIX / "include/qm.h"
    output("cc", "-std=c99", "-pedantic-errors", "-fsyntax-only", header)
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert f'QM_VERSION "{version}"' in header.read_text()
    assert (
        output("pkg-config", "--modversion", LIBRARY.parent / "pkgconfig/qm.pc") == f"{version}\n"
    )


@pytest.mark.parametrize("options", [[], ["--libs", "--prefix"]])
def test_qm_config_answers_one_question(options):
    assert_refused(command("qm-config", *options), 2, "--cflags")


def test_the_c_service_by_pkg_config(default, monkeypatch):
    monkeypatch.setenv("PKG_CONFIG_PATH", command("qm-config", "--pkgconfigdir").stdout.strip())
    flags = output("pkg-config", "--cflags", "--libs", "qm")
    service = compile_c(ROOT / "examples/c/service.c", "service", flags)
    requests = "".join(f"{a}\t{b}\r\n" for a, b in PAIRS) + "no tab\n\tempty"
    lines = run_c(service, default.folder, "4", text=requests).splitlines()
    replies = [
        rest for _, *rest in sorted((int(n), *r) for n, *r in (x.split("\t") for x in lines))
    ]
    scores = default.score(PAIRS)
    assert [float(score) for score, _ in replies[:-2]] == pytest.approx(scores, abs=2e-6)
    assert [match == "1" for _, match in replies[:-2]] == list(scores >= default.threshold)
    assert [word for word, _ in replies[-2:]] == ["error", "error"]


def test_the_cpp_project_by_cmake(default):
    closest = build_closest(command("qm-config", "--prefix").stdout.strip())
    (question, same), (other, _) = PAIRS[:2]
    assert run_c(closest, default.folder, question, other, "", same) == f"{same}\n"
    assert run_c(closest, default.folder, question, other, status=3) == ""
