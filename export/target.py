"""Which folders an export may replace."""

from pathlib import Path

from qmkit.errors import InputError
from qmkit.model import manifest as folders


def check_target(target: Path, *, force: bool) -> None:
    """Refuse to replace anything but a model folder, and that only with ``force``."""
    if target.is_file():
        raise InputError(f"{target} is a file; name another folder with -o")
    present = {path.name for path in target.iterdir()} if target.exists() else set()
    if present and folders.MANIFEST not in present:
        raise InputError(f"{target} holds files and is not a model; name another folder with -o")
    further = [path.relative_to(target) for path in target.glob(f"{folders.ENCODERS}/*")]
    exported = [path for path in further if (target / path / folders.MANIFEST).is_file()]
    for path in exported:
        check_target(target / path, force=True)
    ours = folders.FILES | {".DS_Store"} | ({folders.ENCODERS} if exported else set())
    if strangers := sorted(present - ours) + sorted(map(str, set(further) - set(exported))):
        raise InputError(f"{target} also holds {strangers[0]}; move that, or name another folder")
    if present and not force:
        raise InputError(f"{target} already holds a model; replace it with --force, or use -o")
