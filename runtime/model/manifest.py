"""``manifest.json``: what a model folder holds, and whether it is whole."""

import hashlib
from pathlib import Path
from typing import Literal, get_args

import msgspec
from msgspec import Struct

from qmkit.errors import InputError
from qmkit.model.calibration import Calibration
from qmkit.text.rules import TextRules, TokenizerFile

FORMAT = 1
MANIFEST = "manifest.json"
WEIGHTS = "weights.bin"
GRAPHS = {"cpu": "cpu.onnx", "cuda": "gpu.onnx"}
FILES = {MANIFEST, WEIGHTS, *GRAPHS.values(), *get_args(TokenizerFile)}

Kind = Literal["sentence", "cross"]
Scales = Literal["fixed", "per-token"]
Precision = Literal["int8", "float16", "float32"]


class Origin(Struct, frozen=True):
    """Where the weights came from."""

    name: str
    revision: str | None
    licence: str | None
    architecture: str
    match_label: str | None


class Recipe(Struct, frozen=True):
    """How a graph computes."""

    precision: Precision
    activation_scales: Scales | None = None
    kept_in_float: tuple[str, ...] = ()

    def __str__(self) -> str:
        scales = f" with {self.activation_scales} scales" if self.activation_scales else ""
        kept = f", {len(self.kept_in_float)} of the layers in float" if self.kept_in_float else ""
        return self.precision + scales + kept


class Parity(Struct, frozen=True):
    """How closely one graph followed the float model when it was exported."""

    recipe: Recipe
    pairs: int
    same_labels: float
    mean_difference: float
    max_difference: float


class Manifest(Struct, frozen=True):
    """The description of a model folder."""

    format: int
    kind: Kind
    source: Origin
    text: TextRules
    calibration: Calibration
    parity: dict[str, Parity]
    checksums: dict[str, str]


class _Version(Struct):
    format: int


class DamagedModelError(InputError):
    """A model folder is not as it was written."""

    def __init__(self, folder: Path, problem: str) -> None:
        super().__init__(f"the model in {folder} is damaged: {problem}; copy or export it again")


def checksum(path: Path) -> str:
    """Return a file's SHA-256."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def write_manifest(folder: Path, manifest: Manifest) -> None:
    """Write the manifest into its folder."""
    (folder / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")


def read_manifest(folder: Path) -> Manifest:
    """Read a folder's manifest, refusing one that is missing, malformed or too new."""
    if not (folder / MANIFEST).is_file():
        problem = f"has no {MANIFEST}" if folder.exists() else "does not exist"
        raise InputError(
            f"the model folder {folder} {problem}; make one with qm-export, or name 'default'"
        )
    content = (folder / MANIFEST).read_bytes().removeprefix("\ufeff".encode())
    try:
        version = msgspec.json.decode(content, type=_Version).format
        if version > FORMAT:
            raise InputError(
                f"the model in {folder} has format {version}, newer than the {FORMAT} "
                "that this qmkit reads; upgrade qmkit"
            )
        return msgspec.json.decode(content, type=Manifest)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise DamagedModelError(folder, f"{MANIFEST}: {error}") from error


def verify_files(folder: Path, manifest: Manifest) -> None:
    """Refuse a folder in which any file is missing or changed."""
    for name in (*GRAPHS.values(), manifest.text.tokenizer, WEIGHTS):
        if not (folder / name).is_file():
            raise DamagedModelError(folder, f"{name} is missing")
        if checksum(folder / name) != manifest.checksums.get(name):
            raise DamagedModelError(folder, f"{name} does not match its checksum")
