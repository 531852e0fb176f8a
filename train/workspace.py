"""Where a run writes: its checkpoint, and a folder beside that until it has finished."""

import json
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open

from qmkit.atomic import whole_folder
from qmkit.errors import InputError
from qmkit.export.checkpoint import read_json
from qmkit.export.record import FORMAT, RECORD, DamagedCheckpointError, Record
from qmkit.model.manifest import read_versioned, write_json

_STATE = "state.safetensors"
_LOCK = "lock"
_JOB = "job.json"
_FREE = "allowance", "layers"
"""These decide which student is kept, not how any is trained."""

_log = logging.getLogger("qmkit")


def read_notes(path: Path) -> dict[str, Any]:
    """Return the job and the progress of a saved state."""
    try:
        with safe_open(path, framework="numpy") as file:
            return {name: json.loads(file.metadata()[name]) for name in ("job", "progress")}
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error}); start anew with --force") from error


class Workspace:
    """Guards a run's output.

    Attributes:
        target: The checkpoint to write.
        folder: Holds the state, the lock and scratch files.
        state: The file that ``--resume`` reads.
        resume: Whether to read it. If not, it stays until the new run first saves over it.
        steps: Holds a distillation's finished steps, and the state of the present one.
    """

    def __init__(self, target: Path, *, resume: bool, force: bool) -> None:
        self.target = target
        whole = target.resolve()
        self.folder = whole.parent / f"{whole.name}.unfinished"
        self.state = self.folder / _STATE
        self.steps = self.folder / "steps"
        self.resume, self._force = resume, force

    def is_done(self, job: dict[str, Any]) -> bool:
        """Tell whether ``--resume`` has nothing left to do. Refuse a run that would lose work."""
        record = self._present_record()
        if self.state.exists() or self.steps.exists():
            if self.resume:
                saved = self._saved_job()
                names = [name for name in job | saved if name not in _FREE]
                if changed := [name for name in names if saved.get(name) != job.get(name)]:
                    raise InputError(
                        f"the unfinished run in {self.folder} differs in its "
                        f"{changed[0].replace('_', ' ')}; repeat its command with --resume, "
                        "or start anew with --force alone"
                    )
            elif not self._force:
                raise InputError(
                    f"{self.folder} holds an unfinished run; go on with --resume, "
                    "or start anew with --force"
                )
        elif self.resume and record and job.items() <= record.job.items():
            return True
        self.check_target()
        return False

    def _saved_job(self) -> dict[str, Any]:
        job: dict[str, Any] = (
            read_notes(self.state)["job"] if self.state.exists() else read_json(self.steps / _JOB)
        )
        return job

    def start_steps(self, job: dict[str, Any]) -> None:
        """Make the folder of steps, dropping any earlier run unless this one resumes it."""
        if not (self.resume and self.steps.exists()):
            self.state.unlink(missing_ok=True)
            with whole_folder(self.steps, replace=True) as folder:
                write_json(folder / _JOB, job)

    def refuse_inputs(self, *inputs: Path | None) -> None:
        """Refuse a target that is one of the run's inputs, or holds one."""
        for path in filter(None, inputs):
            if path.exists() and path.resolve().is_relative_to(self.target.resolve()):
                raise InputError(f"{path} is an input, and would be replaced; name another -o")

    def check_target(self) -> None:
        """Refuse to replace anything but a checkpoint, and that only with ``force``."""
        target, record = self.target, self._present_record()
        if target.is_file():
            raise InputError(f"{target} is a file; name another folder with -o")
        if record is None:
            if target.exists() and any(path.name != ".DS_Store" for path in target.iterdir()):
                raise InputError(f"{target} holds files and is not a checkpoint; name another -o")
            return
        files = {p.relative_to(target).as_posix() for p in target.rglob("*") if not p.is_dir()}
        if strangers := sorted(files - {*record.checksums, RECORD, ".DS_Store"}):
            raise InputError(f"{target} also holds {strangers[0]}; move that, or use -o")
        if not self._force:
            raise InputError(
                f"{target} already holds a checkpoint; replace it with --force, or use -o"
            )

    def _present_record(self) -> Record | None:
        path = self.target / RECORD
        return (
            read_versioned(path, Record, FORMAT, DamagedCheckpointError) if path.is_file() else None
        )

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Hold the folder for one run, and remove it unless there is work to resume."""
        lock = FileLock(self.folder / _LOCK, blocking=False)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout as error:
            raise InputError(
                f"another run is training {self.target}; name another with -o"
            ) from error
        except OSError as error:
            raise InputError(
                f"cannot write in {self.folder.parent}: {error.strerror}; choose another place"
            ) from error
        try:
            yield
            self.state.unlink(missing_ok=True)
            shutil.rmtree(self.steps, ignore_errors=True)
        except SystemExit, KeyboardInterrupt:
            if self.state.exists() or any(path.name != _JOB for path in self.steps.glob("*")):
                _log.info("to go on from the last save, repeat the command with --resume")
            raise
        finally:
            # A kill while saving leaves our draft, or that of safetensors.
            for draft in *self.folder.glob("*.draft"), *self.folder.glob(".tmp*"):
                draft.unlink()
            if [path.name for path in self.steps.glob("*")] == [_JOB]:  # Nothing got done.
                shutil.rmtree(self.steps)
            lock.release()
            with suppress(OSError):
                (self.folder / _LOCK).unlink(missing_ok=True)
                self.folder.rmdir()
