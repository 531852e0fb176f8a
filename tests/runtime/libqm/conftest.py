from functools import cache

import pytest

from c_programs import HOSTS, compile_c
from support import command


@pytest.fixture(scope="session")
def flags():
    return command("qm-config", "--cflags", "--libs", check=True).stdout


@pytest.fixture(scope="session")
def host(flags, tmp_path_factory):
    """A function from the name of a C file here to its program."""
    folder = tmp_path_factory.mktemp("hosts")
    return cache(lambda name: compile_c(HOSTS / f"{name}.c", folder / name, flags))
