"""Compiling and running C programs against libqm."""

import os
import shlex
import subprocess
from pathlib import Path

HOSTS = Path(__file__).parent / "runtime/libqm"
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
    assert (result.returncode, result.stderr) == (status, ""), result.stdout
    return result.stdout
