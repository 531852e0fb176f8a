"""Compiling and running C programs against libqm."""

import os
import shlex
import subprocess
from pathlib import Path

import numpy as np

from support import ROOT

HOSTS = ROOT / "tests/runtime/libqm"
PAIR = "怎么退款", "如何申请退款"


def compile_c(source, program, flags):
    """Compile strictly, with flags as a shell would split them."""
    strict = "-std=c11", "-Wall", "-Wextra", "-Werror", "-Wno-unused-variable", "-pthread"
    line = ["cc", *strict, source, *shlex.split(flags), "-lm", "-ldl", "-o", program]
    subprocess.run(line, check=True)
    return Path(program).absolute()


def run_c(*line, env=None, text="", status=0):
    """Return the output of a program that gets no variables, and must leave stderr empty."""
    result = subprocess.run(
        list(map(os.fspath, line)),
        env={name: str(value) for name, value in (env or {}).items()},
        input=text,
        capture_output=True,
        encoding="utf-8",
        timeout=200,
    )
    assert (result.returncode, result.stderr) == (status, ""), result.stdout + result.stderr
    return result.stdout


def table(program, model, pairs, **env):
    """Return, from calls.c, a model's description, its plain scores and its scores by GML."""
    text = "".join(f"{a}\n{b}\n" for a, b in pairs)
    info, *rows = run_c(*program, "table", model, text=text, env=env).splitlines()
    assert rows, info
    return info.split("\t"), *np.array([row.split("\t") for row in rows], np.float32).T


def build_closest(prefix):
    """Build the C++ example."""
    configure = "-S", ROOT / "examples/cpp", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}"
    for step in [*configure, "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Werror"], ["--build", "build"]:
        subprocess.run(["cmake", *step], check=True)
    return Path("build/closest").absolute()
