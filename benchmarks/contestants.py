"""Installing, building and talking to the contestants."""

import json
import os
import random
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qmkit.export.pipeline import export
from qmkit.files.pairs import PairRow, open_pairs
from qmkit.model import default

HERE = Path(__file__).parent
# NNCF, which quantizes for OpenVINO, reports through OpenVINO's telemetry.
ENVIRONMENT = {**os.environ, "ORT_DISABLE_TELEMETRY": "1", "OPENVINO_TELEMETRY_OPTOUT": "1"}
_PEERS = {
    "OpenVINO int8": ("openvino", "openvino/openvino_model_int8.*"),
    "ONNX int8": ("onnx", "onnx/model_int8.onnx"),
    "torch": ("torch", "model.safetensors"),
}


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
    _process: "subprocess.Popen[str] | None" = None

    @property
    def is_peer(self) -> bool:
        """Whether this is not qmkit."""
        return self.command[-1] != "qmkit"

    def ask(self, calls: Sequence[Sequence[tuple[str, str]]]) -> Any:
        """Score each list of pairs in one call."""
        return self.request(calls=calls)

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


def build_peers(data: Path, work: Path, *models: str) -> None:
    """Install the peers, and have them build the models that they lack. See peers.py."""
    python = work / "env/bin/python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", work / "env"], check=True)
    install = [python, "-m", "pip", "install", "--quiet", "-r", HERE / "requirements.txt"]
    subprocess.run(install, check=True, stdout=sys.stderr)
    samples = []
    for name in "lcqmc", "qqp":
        rows = read(data / name / "train.tsv")
        random.Random(0).shuffle(rows)
        samples.append(work / f"{name}.json")
        samples[-1].write_text(json.dumps([[*row.pair, row.label] for row in rows[:10_000]]))
    build = [python, HERE / "peers.py", work, *samples, *models]
    subprocess.run(build, check=True, stdout=sys.stderr, env=ENVIRONMENT)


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
    (backend, pattern), folder = _PEERS[name], work / model
    command = [work / "env/bin/python", HERE / "worker.py", folder, kind, backend]
    return Contestant(name, command, [*folder.glob(pattern), folder / "tokenizer.json"])


def searcher(name: str, folder: Path) -> Contestant:
    """Return qmkit, or a peer with a model that it has built, for search and dedup."""
    if name == "qmkit":
        return Contestant(name, [sys.executable, HERE / "search_worker.py", folder, name], [])
    python = folder.with_name("env") / "bin/python"
    return Contestant(name, [python, HERE / "search_worker.py", folder, _PEERS[name][0]], [])


def line_up(work: Path, kind: str) -> list[Contestant]:
    """Return the contestants for one model: qmkit's int8 first, and torch last."""
    own = [ours(f"qmkit {each}", work / f"{kind}-{each}", kind) for each in ("int8", "float32")]
    return own + [peer(name, work, kind, kind) for name in _PEERS]
