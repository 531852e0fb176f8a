"""Builds the native parts. Everything else is in pyproject.toml."""

from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

core = Extension(
    "qmkit.gml_native._core",
    ["gml_native/_core.pyx"],
    depends=sorted(path.as_posix() for path in Path("gml_native").glob("*.pxi")),
    # A fused multiply-add rounds differently, and could change which variable is labelled next.
    extra_compile_args=["-O3", "-ffp-contract=off"],
)
setup(ext_modules=cythonize([core], build_dir="build/cython", quiet=True))
