"""Installing, building and talking to the contestants."""

import json
import os
import random
import subprocess
import sys
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from qmkit import InputError
from qmkit.export.pipeline import export
from qmkit.files.pairs import PairRow, open_pairs
from qmkit.model import default
from qmkit.model.calibration import Calibration, Curve
from qmkit.model.manifest import FORMAT, read_manifest

HERE = Path(__file__).parent
# NNCF, which quantizes for OpenVINO, reports through OpenVINO's telemetry.
ENVIRONMENT = {**os.environ, "ORT_DISABLE_TELEMETRY": "1", "OPENVINO_TELEMETRY_OPTOUT": "1"}
MODEL_ALONE = Calibration(
    chinese=Curve(3.002, -4.377, 0.99),
    other=Curve(10.843, -8.466),
    threshold=0.5,
    fitted_on="the dev splits of LCQMC (Chinese) and Quora Question Pairs (other languages)",
)
"""Curves for the default model's bare cosine: a match from 0.907 in Chinese, else from 0.781.

qmkit's own curves count on its conflicts, so they would be too lenient for a peer, which has none.
"""


class _Peer(NamedTuple):
    backend: str
    weights: str
    environment: str
    """Its folder in ``--work``. The back ends need different releases of the same libraries."""


_PEERS = {
    "OpenVINO int8": _Peer("openvino", "openvino/openvino_model_int8.*", "env-openvino"),
    "ONNX int8": _Peer("onnx", "onnx/model_int8.onnx", "env-onnx"),
    "torch": _Peer("torch", "model.safetensors", "env"),
}
_INSTALLED = _PEERS | {"SetFit": _Peer("setfit", "", "env-setfit")}


def read(path: Path) -> list[PairRow]:
    """Return a pair file's rows."""
    with open_pairs(path) as file:
        return list(file)


@dataclass
class Contestant:
    """A toolkit with one model."""

    name: str
    command: list[str | Path]
    files: list[Path]
    batch: int = 32
    _process: subprocess.Popen[str] | None = None

    @property
    def is_peer(self) -> bool:
        """Whether this is not qmkit."""
        return self.command[-1] != "qmkit"

    def ask(self, calls: Sequence[Sequence[tuple[str, str]]], *, raw: bool = False) -> Any:
        """Score each list of pairs in one call. A peer's outputs are always raw."""
        return self.request(calls=calls, raw=raw)

    def request(self, **fields: Any) -> Any:
        """Return the worker's reply, starting it if need be."""
        if self._process is None:
            pipe = subprocess.PIPE
            self._process = subprocess.Popen(
                self.command,
                stdin=pipe,
                stdout=pipe,
                stderr=subprocess.DEVNULL,
                text=True,
                env=ENVIRONMENT,
            )
        request = json.dumps({**fields, "batch": self.batch})
        print(request, file=self._process.stdin, flush=True)
        if not (reply := self._process.stdout.readline()):
            sys.exit(f"this worker failed; run it to see why: {self.command}")
        return json.loads(reply)

    def stop(self) -> None:
        """End the worker."""
        if self._process is not None:
            self._process.communicate()
            self._process = None


def peer_python(name: str, work: Path) -> Path:
    """Return the interpreter of a peer's environment."""
    return work / _INSTALLED[name].environment / "bin/python"


def install_peer(name: str, work: Path) -> None:
    """Install a peer in its own environment, which is rebuilt if another Python made it."""
    python = peer_python(name, work)
    script = HERE.parent / "scripts/_environment"
    make = ["bash", "-c", 'source "$1" && make_venv "$2"', "bash", script, python.parents[1]]
    if status := subprocess.run(make).returncode:
        sys.exit(status)  # The script has said why.
    requirements = HERE / f"requirements/{_INSTALLED[name].backend}.txt"
    install = [python, "-m", "pip", "install", "--quiet", "-r", requirements]
    subprocess.run(install, check=True, stdout=sys.stderr)


def build_peers(data: Path, work: Path, *models: str, peers: Collection[str] = _PEERS) -> None:
    """Install these peers, and have them build the models that they lack. See peers.py."""
    work.mkdir(parents=True, exist_ok=True)
    samples = []
    for name in "lcqmc", "qqp":
        rows = read(data / name / "train.tsv")
        random.Random(0).shuffle(rows)
        samples.append(work / f"{name}.json")
        samples[-1].write_text(json.dumps([[*row.pair, row.label] for row in rows[:10_000]]))
    # The first peer makes the shared weights, so torch goes first with its later libraries.
    for name in sorted(peers, key=lambda name: name != "torch"):
        install_peer(name, work)
        build = [peer_python(name, work), HERE / "peers.py", work, _PEERS[name].backend]
        subprocess.run([*build, *samples, *models], check=True, stdout=sys.stderr, env=ENVIRONMENT)


def is_current(folder: Path) -> bool:
    """Tell whether a folder has the default model in today's format and calibration."""
    with suppress(InputError):
        manifest = read_manifest(folder)
        return (manifest.format, manifest.calibration) == (FORMAT, default.CALIBRATION)
    return False


def default_model(folder: Path) -> Path:
    """Return a folder with the default model. One that an earlier qmkit left is exported again."""
    if not is_current(folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
        export("default", folder, quantize=True, force=True)
    return folder


def prepare(data: Path, work: Path, *, cross: bool) -> None:
    """Build every contestant's models."""
    build_peers(data, work, "tiny", "sentence", *["cross"] * cross)
    # Exported under its hub name, the model reads text exactly as the peers do.
    export(default.NAME, work / "sentence-float32", force=True)
    export("default", work / "sentence-int8", quantize=True, force=True)
    if cross:
        export(str(work / "cross"), work / "cross-float32", force=True)
        export(str(work / "cross"), work / "cross-int8", quantize=True, force=True)


def ours(name: str, folder: Path, kind: str) -> Contestant:
    """Return qmkit with a model folder."""
    command = [sys.executable, HERE / "worker.py", folder, kind, "qmkit"]
    return Contestant(name, command, list(folder.iterdir()))


def peer(name: str, work: Path, model: str, kind: str) -> Contestant:
    """Return a peer with one of the models that it has built."""
    (backend, pattern, _), folder = _PEERS[name], work / model
    command = [peer_python(name, work), HERE / "worker.py", folder, kind, backend]
    return Contestant(name, command, [*folder.glob(pattern), folder / "tokenizer.json"])


def searcher(name: str, folder: Path) -> Contestant:
    """Return qmkit, or a peer with a model that it has built, for search and dedup."""
    if name == "qmkit":
        return Contestant(name, [sys.executable, HERE / "search_worker.py", folder, name], [])
    python = peer_python(name, folder.parent)
    return Contestant(name, [python, HERE / "search_worker.py", folder, _PEERS[name].backend], [])


def semhash(work: Path, static: str | None = None) -> Contestant:
    """Return SemHash with one of its own models, or else with the torch peer's as its encoder."""
    name = f"SemHash, {static.partition('/')[2] if static else 'our weights'}"
    arguments = [static, "semhash-static"] if static else [work / "sentence", "semhash"]
    return Contestant(name, [peer_python("torch", work), HERE / "search_worker.py", *arguments], [])


def classifier(name: str, work: Path) -> Contestant:
    """Return "SetFit", or sentence-transformers' "Cosine", on the default model's base."""
    worker = HERE / "search_worker.py"
    return Contestant(name, [peer_python("SetFit", work), worker, default.NAME, name.lower()], [])


def line_up(work: Path, kind: str) -> list[Contestant]:
    """Return the contestants for one model: qmkit's int8 first, and torch last."""
    own = [ours(f"qmkit {each}", work / f"{kind}-{each}", kind) for each in ("int8", "float32")]
    return own + [peer(name, work, kind, kind) for name in _PEERS]
