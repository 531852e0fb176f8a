"""Builds the native parts. Everything else is in pyproject.toml."""

import json
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

_LIBQM = "runtime/libqm"


def _files(*patterns: str) -> list[str]:
    return sorted(path.as_posix() for pattern in patterns for path in Path().glob(pattern))


def _text(value: str) -> str:
    """Return a C string literal."""
    return json.dumps(value, ensure_ascii=False)


# A fused multiply-add rounds differently, and could change which variable is labelled next.
exact = ["/O2", "/fp:precise"] if sys.platform == "win32" else ["-O3", "-ffp-contract=off"]
core = Extension(
    "qmkit.gml_native._core",
    ["gml_native/_core.pyx"],
    depends=_files("gml_native/*.pxi"),
    extra_compile_args=exact,
)
search = [
    Extension(f"qmkit.search.{name}", [f"runtime/search/{name}.pyx"], extra_compile_args=exact)
    for name in ("_kernel", "_ridge")
]
words = Extension("qmkit.text._words", ["runtime/text/_words.pyx"])
headers = {
    "include_dirs": [f"{_LIBQM}/include", f"{_LIBQM}/src"],
    "depends": _files(f"{_LIBQM}/*/*.h", f"{_LIBQM}/src/*.map"),
}
bridge = Extension("qmkit.libqm._bridge", [f"{_LIBQM}/_bridge.pyx"], **headers)
library = Extension(
    "qmkit.libqm.lib.libqm",
    _files(f"{_LIBQM}/src/*.c"),
    define_macros=[("MULTIARCH", _text(sysconfig.get_config_var("MULTIARCH") or ""))],
    libraries=["dl", "m", "pthread"],
    extra_compile_args=["-fvisibility=hidden", "-Wextra"],
    extra_link_args=[
        f"-Wl,-soname,libqm.so,--version-script,{_LIBQM}/src/exports.map",
        "-Wl,-z,defs",  # Python's functions are looked up, never linked.
        "-Wl,-z,nodelete",  # Python outlives dlclose, so the record of its start must too.
    ],
    **headers,
)


class Build(build_ext):
    """Builds ``libqm.so`` as a plain library, beside the extension modules."""

    def get_ext_filename(self, fullname: str) -> str:
        """Leave Python's tag out of the library's name."""
        name = Path(super().get_ext_filename(fullname))
        return str(name.with_name("libqm.so") if fullname.split(".")[-1] == "libqm" else name)

    def build_extensions(self) -> None:
        """Build afresh, as the macros are not among a file's dependencies."""
        self.force = True
        # Some Pythons link with a path to their own libraries, which no wheel should carry.
        linker = getattr(self.compiler, "linker_so", [])
        linker[:] = [flag for flag in linker if not flag.startswith("-Wl,-rpath,")]
        if self.editable_mode:
            library.define_macros.append(("EDITABLE_PYTHON", _text(sys.executable)))
        super().build_extensions()


on_linux = sys.platform == "linux"
modules = cythonize(
    [core, *search, words, *[bridge] * on_linux], build_dir="build/cython", quiet=True
)
setup(ext_modules=[*modules, *[library] * on_linux], cmdclass={"build_ext": Build})
