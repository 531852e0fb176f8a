"""``qm-config``: how to compile and link against ``libqm``."""

import re
from typing import Annotated

import typer

from qmkit.commands import shell
from qmkit.errors import InputError
from qmkit.libqm.installation import LIBRARY, PREFIX, python_library


def config(
    cflags: Annotated[bool, typer.Option("--cflags", help="The compiler's flags.")] = False,
    libs: Annotated[bool, typer.Option("--libs", help="The linker's flags.")] = False,
    prefix: Annotated[
        bool, typer.Option("--prefix", help="The folder of include/ and lib/, for CMake.")
    ] = False,
    pkgconfigdir: Annotated[
        bool, typer.Option("--pkgconfigdir", help="The folder of qm.pc, for pkg-config.")
    ] = False,
) -> None:
    """Print what a C or C++ build needs to use libqm."""
    if sum([cflags or libs, prefix, pkgconfigdir]) != 1:
        raise InputError("ask for --cflags, --libs or both, or for one folder; see --help")
    python_library()
    folder = LIBRARY.parent
    if prefix or pkgconfigdir:
        print(PREFIX if prefix else folder / "pkgconfig")
        return
    flags = [f"-I{PREFIX / 'include'}"] * cflags
    flags += [f"-L{folder}", "-Xlinker", f"-rpath={folder}", "-lqm"] * libs
    # shlex would quote Chinese too, and $(qm-config …) passes quotes on to the compiler.
    print(*(re.sub(r"(?=[\0-\x7f])[^\w@%+=:,./~-]", r"\\\g<0>", flag) for flag in flags))


def main() -> None:
    """Run the command."""
    shell.run(config)
