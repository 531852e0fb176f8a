"""Scoring on a Ray cluster, with one ``Matcher`` in each actor of a Ray Data pool.

This machine reads the pairs and sends the model, so the cluster needs no shared disk.
"""

import logging
import os
import socket
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from safetensors.numpy import load, save

from qmkit.errors import InputError, QmError
from qmkit.model.manifest import ENCODERS, MANIFEST
from qmkit.scoring.matcher import Matcher
from qmkit.scoring.scorer import Pair, Scored

_CONNECTING_SECONDS = 10


class _Actor:
    """Each row that it gets is a whole window of pairs."""

    def __init__(
        self, shipped: list[Any], sender: str, device: str, threads: int, raw: bool
    ) -> None:
        self._raw = raw
        if (own := version("qmkit")) != sender:
            raise QmError(f"a worker has qmkit {own}, and this machine {sender}")
        with tempfile.TemporaryDirectory() as folder:
            for name, content in import_module("ray").get(shipped[0]).items():
                Path(folder, name).write_bytes(content)
            self._matcher = Matcher.load(folder, device=device, threads=threads)

    def __call__(self, batch: Any) -> Any:
        windows = [
            msgspec.msgpack.decode(own, type=list[Pair]) for own in batch["pairs"].to_pylist()
        ]
        results = list(map(_packed, self._matcher.stream(windows, raw=self._raw)))
        return import_module("pyarrow").table({"window": batch["window"], "scored": results})


def _packed(scored: Scored) -> bytes:
    fields = scored._asdict().items()
    return save({name: np.asarray(value) for name, value in fields if value is not None})


def _unpacked(content: bytes) -> Scored:
    fields: dict[str, Any] = {n: own if own.ndim else int(own) for n, own in load(content).items()}
    return Scored(**fields)


def _check_address(address: str) -> None:
    """Refuse at once what Ray would retry for minutes."""
    if address in ("auto", "local"):
        return
    host, _, port = address.rpartition(":")
    if "://" in address or not (host and port.isdecimal() and int(port) < 1 << 16):
        raise InputError(
            "--ray takes the head's HOST:PORT, auto or local; run qm-score on a node of the "
            "cluster, or with 'ray job submit', as Ray Data does not work through ray://"
        )
    try:
        socket.create_connection((host.strip("[]"), int(port)), _CONNECTING_SECONDS).close()
    except OSError as error:
        raise QmError(f"no Ray cluster answers at {address}: {error}; check --ray") from error


class Cluster:
    """A connection, and how each actor is to run."""

    def __init__(self, ray: Any, device: str, threads: int | None) -> None:
        self._ray, self._threads = ray, threads or 1
        self._device = "cuda" if device == "cuda" else "cpu"
        resources = ray.cluster_resources()
        self._actors = sum(
            int(node["Resources"].get("CPU", 0)) // self._threads
            for node in ray.nodes()
            if node["Alive"]
        )
        if self._device == "cuda":
            self._actors = min(self._actors, int(resources.get("GPU", 0)))
        if not self._actors:
            raise QmError(
                f"no node of the cluster has {self._threads} CPUs"
                + " and a GPU" * (self._device == "cuda")
                + "; add one, or change --threads or --device"
            )

    def __str__(self) -> str:
        return f"{self._device} on Ray, in up to {self._actors} actors of {self._threads} CPUs"

    def stream(
        self, matcher: Matcher, windows: Iterable[Sequence[Pair]], *, raw: bool = False
    ) -> Iterator[Scored]:
        """Send all the windows, and yield their results in order. Ray redoes a lost worker's."""
        ray, arrow = self._ray, import_module("pyarrow")
        blocks = [
            ray.put(arrow.table({"window": [at], "pairs": [msgspec.msgpack.encode(window)]}))
            for at, window in enumerate(windows)
        ]
        if not blocks:
            return
        names = [MANIFEST, *(n for n in matcher.manifest.checksums if not n.startswith(ENCODERS))]
        model = ray.put({name: (matcher.folder / name).read_bytes() for name in names})
        matcher.check_unchanged()
        actors = min(self._actors, len(blocks))
        scored = ray.data.from_arrow_refs(blocks).map_batches(
            _Actor,
            fn_constructor_args=([model], version("qmkit"), self._device, self._threads, raw),
            batch_size=None,
            batch_format="pyarrow",
            compute=ray.data.ActorPoolStrategy(min_size=1, initial_size=actors, max_size=actors),
            num_cpus=self._threads,
            num_gpus=int(self._device == "cuda"),
        )
        try:
            for at, row in zip(range(len(blocks)), scored.iter_rows(), strict=True):
                if row["window"] != at:
                    raise QmError("Ray gave the results out of order; run it again")
                yield _unpacked(row["scored"])
        except ray.exceptions.RayError as error:
            cause = str(error).strip().splitlines()[-1]
            raise QmError(
                f"the cluster failed: {cause}; every node needs this qmkit, with [ray] and "
                "[cpu] or [gpu]"
            ) from error


@contextmanager
def connect(address: str, device: str, threads: int | None) -> Iterator[Cluster]:
    """Join the cluster at ``HOST:PORT``, or this machine's (``auto``), or start one (``local``)."""
    _check_address(address)
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    # Else it warns that a restarted actor needs the model's object, which `stream` holds on to.
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")
    try:
        ray, data = import_module("ray"), import_module("ray.data")
    except ImportError as error:
        raise QmError("--ray needs Ray Data; install qmkit with its [ray] extra") from error
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    own = {"include_dashboard": False} if address == "local" else {}
    with redirect_stdout(sys.stderr):  # Ray would tell of a lost worker among our results.
        try:
            ray.init(address, log_to_driver=False, logging_level=logging.CRITICAL, **own)
        except (ConnectionError, RuntimeError, ValueError) as error:
            raise QmError(f"cannot join the Ray cluster at {address}: {error}") from error
        try:
            context = data.DataContext.get_current()
            context.execution_options.preserve_order = True
            context.enable_progress_bars = False
            yield Cluster(ray, device, threads)
        finally:
            ray.shutdown()
