"""``manifest.json``: what a model folder holds, and whether it is whole."""

import hashlib
from collections.abc import Callable, Iterable
from itertools import count, takewhile
from pathlib import Path
from typing import Literal, get_args

import msgspec
from msgspec import Struct

from qmkit.errors import InputError, ModelError
from qmkit.model.calibration import Calibration
from qmkit.model.seen import SEEN
from qmkit.text.foreign import WORD_LISTS
from qmkit.text.rules import TextRules, TokenizerFile
from qmkit.text.tagger import DICTIONARY

FORMAT = 5
"""Format 2 adds folding, a fixed order, tags and seen pairs; format 3 adds a cross-encoder's pair
vector, a graph for one pair, evidence, further encoders and trimmed vocabularies; format 4 adds a
graph for mixed lengths; format 5 adds the conflicts' weights, and hashes questions by
``spelling.key``. An earlier format has none."""
MANIFEST = "manifest.json"
WEIGHTS = "weights.bin"
GRAPHS = {"cpu": "cpu.onnx", "cuda": "gpu.onnx"}
PAIR_GRAPH, MIXED_GRAPH = "pair.onnx", "mixed.onnx"
EVIDENCE, EVIDENCE_ARRAYS = "evidence.json", "evidence.safetensors"
ENCODERS = "encoders"
"""Holds a model folder for each of GML's further encoders, named 2, 3 and so on."""
_OPTIONAL = PAIR_GRAPH, MIXED_GRAPH, SEEN, DICTIONARY, WORD_LISTS, EVIDENCE, EVIDENCE_ARRAYS
FILES = {MANIFEST, WEIGHTS, *_OPTIONAL, *GRAPHS.values(), *get_args(TokenizerFile)}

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

    def __post_init__(self) -> None:
        if missing := GRAPHS.keys() - self.parity.keys():
            raise ValueError(f"parity has no entry for {min(missing)}")


class _Version(Struct):
    format: int


class DamagedModelError(ModelError):
    """A model folder is not as it was written."""

    def __init__(self, folder: Path, problem: str) -> None:
        super().__init__(f"the model in {folder} is damaged: {problem}; copy or export it again")


def checksum(path: Path) -> str:
    """Return a file's SHA-256."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def checksums(folder: Path) -> dict[str, str]:
    """Return the SHA-256 of each file under a folder."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): checksum(path) for path in files}


def write_json(path: Path, content: object) -> None:
    """Write a manifest, or other settings, for people to read as well."""
    path.write_bytes(msgspec.json.format(msgspec.json.encode(content)) + b"\n")


def read_manifest(folder: Path) -> Manifest:
    """Read a folder's manifest, refusing one that is missing, malformed or too new."""
    if not (folder / MANIFEST).is_file():
        problem = f"has no {MANIFEST}" if folder.exists() else "does not exist"
        raise ModelError(
            f"the model folder {folder} {problem}; make one with qm-export, or name 'default'"
        )
    return read_versioned(folder / MANIFEST, Manifest, FORMAT, DamagedModelError)


def read_versioned[T](
    path: Path, struct: type[T], newest: int, damaged: Callable[[Path, str], InputError]
) -> T:
    """Read the JSON that describes a folder, refusing a format later than ``newest``."""
    content = path.read_bytes().removeprefix("\ufeff".encode())
    try:
        version = msgspec.json.decode(content, type=_Version).format
        if version > newest:
            raise ModelError(
                f"the model in {path.parent} has format {version}, newer than the {newest} "
                "that this qmkit reads; upgrade qmkit"
            )
        return msgspec.json.decode(content, type=struct)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise damaged(path.parent, f"{path.name}: {error}") from error


def verify_files(folder: Path, manifest: Manifest, names: Iterable[str]) -> None:
    """Refuse a model folder in which any of these files is missing or changed."""
    verify_checksums(folder, names, manifest.checksums, DamagedModelError)


def small_files(folder: Path, manifest: Manifest) -> list[str]:
    """Return the files of a model, but for its manifest, its weights and its further encoders."""
    optional = [n for n in _OPTIONAL if n in manifest.checksums or (folder / n).exists()]
    return [*GRAPHS.values(), manifest.text.tokenizer, *optional]


def encoder_folders(folder: Path, manifest: Manifest) -> list[Path]:
    """Return the folders of the further encoders, whose own manifests vouch for the rest."""
    numbered = (f"{ENCODERS}/{number}/{MANIFEST}" for number in count(2))
    names = list(takewhile(manifest.checksums.__contains__, numbered))
    verify_files(folder, manifest, names)
    return [(folder / name).parent for name in names]


def verify_checksums(
    folder: Path,
    names: Iterable[str],
    expected: dict[str, str],
    damaged: Callable[[Path, str], InputError],
) -> None:
    """Refuse a folder in which any of these files is missing or changed."""
    for name in names:
        if Path(name).is_absolute() or ".." in Path(name).parts or not (folder / name).is_file():
            raise damaged(folder, f"{name} is missing")
        if checksum(folder / name) != expected.get(name):
            raise damaged(folder, f"{name} does not match its checksum")
