"""qm-bundle. tests/test_install.py also runs a bundle whose environment has been deleted."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from c_programs import HOSTS, compile_c, run_c, table
from qmkit import Matcher
from qmkit.libqm.bundle import check_target
from support import PAIRS, assert_refused, command, topic_pairs, write_pairs


@pytest.fixture(scope="module")
def root(small, checkpoint, tmp_path_factory):
    """A file system with a bundle in /app, a program, glibc and the CPU's description."""
    folder = tmp_path_factory.mktemp("bundle")
    evidence = write_pairs(folder / "evidence.tsv", *topic_pairs(200, 0))
    options = "--evidence", evidence, "--encoder", checkpoint, "-o", folder / "model"
    command("qm-export", small.with_name("checkpoint"), *options, check=True)
    (folder / "model/notes.txt").write_text("private")
    result = command("qm-bundle", "-m", "model", cwd=folder)
    assert re.search(r"wrote qm-bundle: \d+ MB", result.stderr), result.stderr
    root = folder / "root"
    root.mkdir()
    app = (folder / "qm-bundle").rename(root / "app")
    shutil.copy(evidence, root)
    compile_c(
        HOSTS / "calls.c", root / "calls", f"-I{app}/include -L{app}/lib -lqm -Wl,-rpath,/app/lib"
    )
    loaded = re.findall(r"(/\S+) \(", subprocess.check_output(["ldd", "/bin/sh"], text=True))
    libc = next(Path(name) for name in loaded if name.endswith("/libc.so.6"))
    names = "libm.so.6", "libdl.so.2", "librt.so.1", "libutil.so.1", "libpthread.so.0"
    cpus = Path("/proc/cpuinfo"), *Path("/sys/devices/system/cpu").glob("p[or][se]*")
    for file in *map(Path, loaded), *map(libc.with_name, names), *cpus:
        (root / file.parent.relative_to("/")).mkdir(parents=True, exist_ok=True)
        (root / file.relative_to("/")).write_bytes(file.read_bytes())
        (root / file.relative_to("/")).chmod(0o755)
    return root


def inside(root):
    line = ["unshare", *["--map-root-user"] * (os.geteuid() != 0), f"--root={root}"]
    if subprocess.run([*line, "/calls"], capture_output=True).stderr.startswith(b"unshare:"):
        pytest.skip("this user may not change the root folder")
    return [shutil.which("unshare"), *line[1:], "/calls"]


@pytest.mark.parametrize("env", [{}, {"EVIDENCE": "/evidence.tsv"}])
def test_it_scores_where_there_is_only_glibc(root, env):
    _, scores, refined = table(inside(root), "/app/model", PAIRS, **env)
    model = root.parent / "model"
    np.testing.assert_allclose(scores, Matcher.load(model).score(PAIRS), atol=1e-6)
    np.testing.assert_allclose(refined, Matcher.load(model, gml=True).score(PAIRS), atol=1e-5)


def test_it_says_that_it_cannot_build_the_default_model(root):
    assert "QM_CACHE" in run_c(*inside(root), "table", "default")  # There is no home either.
    assert "model/ folder" in run_c(*inside(root), "table", "default", env={"HOME": "/"})


def test_it_holds_licences_but_no_links_strangers_or_training_code(root):
    app = root / "app"
    names = set((app / "files.txt").read_text().splitlines())
    assert "model/notes.txt" not in names and "model/encoders/2/weights.bin" in names
    assert not [
        name for name in names if re.search("site-packages/(torch|onnx|qmkit/train)/", name)
    ]
    for package in "numpy", "qmkit":
        assert [name for name in names if re.search(f"{package}-.*dist-info/.*LICENSE", name)]
    assert not any(path.is_symlink() for path in app.rglob("*"))


def test_only_a_bundle_with_nothing_added_is_replaced(root, small):
    app = root / "app"
    check_target(app, force=True)
    assert_refused(command("qm-bundle", "-m", small, "-o", app), 2, "--force")
    assert_refused(command("qm-bundle", "-m", small, "-o", small, "--force"), 2, "did not make")
    assert_refused(command("qm-bundle", "-m", "absent"), 2, "absent")
    (app / "lib/mine.so").touch()
    assert_refused(command("qm-bundle", "-m", small, "-o", app, "--force"), 2, "lib/mine.so")
    (app / "lib/mine.so").unlink()
    assert not list(Path().iterdir())
