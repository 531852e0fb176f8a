"""Finding a checkpoint, locally or on the hub, and reading what kind of model it is."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from msgspec import Struct, ValidationError, convert

from qmkit.errors import InputError, QmError
from qmkit.export.record import Record, read_record
from qmkit.model import default
from qmkit.model.manifest import MANIFEST, Kind, Origin
from qmkit.model.seen import Seen

_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)
_SMALL_FILES = ["*.json", "*.txt", "*.model", "README.md"]
LONGEST_TIMEOUT = 24 * 60 * 60
_OTHER_RUNTIMES = ["onnx/*", "openvino/*", "coreml/*"]


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """A transformers or sentence-transformers folder."""

    name: str
    revision: str | None
    root: Path
    folder: Path
    """Where the transformer's configuration, weights and tokenizer are."""
    config: dict[str, Any]
    modules: list[tuple[str, Path]]
    """The sentence-transformers modules after the transformer: class name and folder."""
    is_ours: bool
    """It was asked for as ``default``, so it need not read text exactly as its source does."""
    record: Record | None
    """What ``qm-train`` noted, if it made this checkpoint."""

    @property
    def kind(self) -> Kind:
        """A cross-encoder has a classifier; anything else is pooled into a vector."""
        if self.record:
            return self.record.kind
        classes = self.config.get("architectures") or []
        classifies = any(name.endswith("ForSequenceClassification") for name in classes)
        return "cross" if classifies and not self.modules else "sentence"

    @property
    def is_default(self) -> bool:
        """Whether these are the weights that the default calibration was fitted for."""
        return (self.name, self.revision) == (default.NAME, default.REVISION)

    def seen(self) -> Seen:
        """Return the pairs that ``qm-train`` showed to these weights."""
        return Seen.read(self.root) if self.record else Seen()

    def origin(self, match_label: str | None) -> Origin:
        """Describe the checkpoint for a manifest, with the licence that its card declares."""
        if self.record:
            base = self.record.base
            name = f"{self.record.architecture} on {base.name}"
            if self.record.distilled:
                name += f", distilled from {self.record.distilled.source.name}"
            return Origin(name, base.revision, base.licence, self.config["model_type"], match_label)
        card = self.root / "README.md"
        text = card.read_text("utf-8", "replace") if card.is_file() else ""
        found = re.search(r"^license:\s*(?:- )?['\"]?([\w.+-]+)", text, re.MULTILINE)
        licence = found[1] if found else None
        return Origin(self.name, self.revision, licence, self.config["model_type"], match_label)


class _Module(Struct):
    path: str
    type: str


def read_json(path: Path) -> dict[str, Any]:
    """Return a JSON file's object, which is empty if there is no such file."""
    return _read(path, dict[str, Any]) if path.is_file() else {}


def _read[T](path: Path, shape: type[T]) -> T:
    try:
        # transformers writes NaN and Infinity, which only Python's own parser takes.
        return convert(json.loads(path.read_bytes()), shape)
    except (ValueError, ValidationError, RecursionError) as error:
        raise InputError(f"{path} is damaged ({error}); save the model again") from error


def open_checkpoint(source: str) -> Checkpoint:
    """Open a folder, a hub name or ``default``."""
    root = Path(source).expanduser()
    if source != "default" and root.is_dir():
        name, revision = root.resolve().name, None
    elif _HUB_NAME.fullmatch(source) and (source == "default" or not Path(root.parts[0]).exists()):
        name = default.NAME if source == "default" else source
        root = _download(name, default.REVISION if source == "default" else None)
        revision = root.name
    else:
        raise InputError(f"{source} is not a folder; name a checkpoint folder or a hub model")
    record = read_record(root)
    modules, listed = [], root / "modules.json"
    for module in _read(listed, list[_Module]) if listed.is_file() else []:
        if Path(module.path).is_absolute() or ".." in Path(module.path).parts:
            raise InputError(f"{source}: modules.json points outside the checkpoint")
        modules.append((module.type.rpartition(".")[2], root / module.path))
    first, folder = modules.pop(0) if modules else ("Transformer", root)
    config = read_json(folder / "config.json")
    if first != "Transformer" or "model_type" not in config:
        if (root / MANIFEST).exists():
            raise InputError(f"{source} is already exported; name the checkpoint it came from")
        raise InputError(
            f"{source} has no config.json of a transformer; "
            "name a transformers or sentence-transformers folder"
        )
    if "auto_map" in config:
        raise InputError(f"{source} needs its own Python code, which qmkit never runs; use another")
    return Checkpoint(name, revision, root, folder, config, modules, source == "default", record)


def _download(name: str, revision: str | None) -> Path:
    """Fetch a model's settings and one copy of its weights."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import constants, snapshot_download
    from huggingface_hub.errors import HFValidationError
    from huggingface_hub.utils.tqdm import tqdm

    # A huge timeout is how people ask for none, but it overflows the HTTP client's poll call.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_TIMEOUT)
    constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, LONGEST_TIMEOUT)

    class Delayed(tqdm):
        """A bar that does not show if all is in the cache."""

        def __init__(self, *arguments: Any, **options: Any) -> None:
            cast("Any", super()).__init__(*arguments, **options | {"delay": 1})

    try:
        for weights in "*model*.safetensors", "*pytorch_model*.bin":
            root = Path(
                snapshot_download(
                    name,
                    revision=revision,
                    allow_patterns=[*_SMALL_FILES, weights],
                    ignore_patterns=_OTHER_RUNTIMES,
                    tqdm_class=Delayed,
                )
            )
            if any(root.glob(weights)):
                break
    except Exception as error:  # The hub's errors come from several libraries.
        responses = (getattr(each, "response", None) for each in (error, error.__cause__))
        statuses = {getattr(response, "status_code", None) for response in responses}
        if statuses & {401, 403, 404} or isinstance(error, HFValidationError):
            raise InputError(
                f"{name} is neither a folder nor a model that the hub will serve; "
                "check the name, or log in with 'hf auth login'"
            ) from error
        reason = str(error).partition("\n")[0][:200]
        raise QmError(
            f"cannot download {name} ({reason}); check the network, or set HF_ENDPOINT to a mirror"
        ) from error
    return root
