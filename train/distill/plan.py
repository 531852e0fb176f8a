"""What the user asks of a distillation, and which model the students are cut from. No torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from qmkit.errors import InputError
from qmkit.export import bert, heads
from qmkit.export.checkpoint import Checkpoint, open_checkpoint
from qmkit.model.manifest import checksums
from qmkit.train.data import digest
from qmkit.train.distill.shapes import DEFAULT_SHAPE, Shape, ladder, shape_of
from qmkit.train.settings import Architecture, Choices


@dataclass(frozen=True, slots=True)
class Teaching:
    """The options that come with ``--distill``."""

    teacher: str
    allowance: float = 0.5
    """In points of accuracy, and of AUC."""
    layers: int | None = None
    """Keep the student with this many, however far behind it is."""
    architecture: Architecture | None = None
    match_label: str | None = None

    def __post_init__(self) -> None:
        if self.architecture not in (None, "siamese", "cross"):
            raise InputError("a student is --arch siamese or cross; name one, or leave it out")
        if not 0 <= self.allowance <= 100:
            raise InputError("--allowance is in points from 0 to 100, such as 1.5")

    def job(self, unlabelled: list[str]) -> dict[str, Any]:
        """Return what a resumed run knows this one by."""
        folder = Path(self.teacher).expanduser()
        is_local = self.teacher != "default" and (folder / "config.json").is_file()
        return {
            "teacher": digest(checksums(folder)) if is_local else self.teacher,
            "unlabelled_questions": digest(unlabelled),
            "architecture": self.architecture,
            "match_label": self.match_label,
            "allowance": self.allowance,
            "layers": self.layers,
        }


class Plan(NamedTuple):
    """The models of a distillation.

    Attributes:
        needs_guide: The base does not compute what the teacher does, so it first learns that at
            its full size. The students are cut from this guide.
        down: Shapes to try, each cut from the one before, until one is too poor.
        up: Shapes to try if the first of those is too poor.
    """

    teaching: Teaching
    teacher: Checkpoint
    base: Checkpoint
    choices: Choices
    needs_guide: bool
    down: list[Shape]
    up: list[Shape]


def make_plan(teaching: Teaching, choices: Choices) -> Plan:
    """Cut students from the teacher itself, unless the default model is less work."""
    teacher = open_checkpoint(teaching.teacher)
    work, own = shape_of(teacher.config).work, _plain_architecture(teacher)
    if choices.base is None and bert.supports(teacher.config) and work <= DEFAULT_SHAPE.work:
        base = teacher
    else:
        base = open_checkpoint(choices.base or "default")
    if not bert.supports(base.config):
        raise InputError("a student needs a BERT, ERNIE, RoBERTa or XLM-R base; name another")
    same = base.root.resolve() == teacher.root.resolve()
    architecture = teaching.architecture or (same and own) or "siamese"
    whole = shape_of(base.config)
    if teaching.layers and teaching.layers > whole.layers:
        raise InputError(f"--layers is at most {whole.layers}, which is what {base.name} has")
    down, up = ([s for s in some if s.work < work] for some in ladder(whole, teaching.layers))
    if not down:
        raise InputError(
            f"no student of {base.name} would be smaller than {teacher.name}; "
            "name a smaller --base, or fewer --layers"
        )
    one_logit = len(heads.label_names(teacher.config)) == 1
    as_it_is = same and architecture == own and (own == "siamese" or one_logit)
    choices = replace(choices, architecture=architecture)
    return Plan(teaching, teacher, base, choices, not as_it_is, down, up)


def _plain_architecture(checkpoint: Checkpoint) -> Architecture | None:
    """Return what a checkpoint is, unless it has layers that a student would lack."""
    if checkpoint.record and checkpoint.record.architecture not in ("siamese", "cross", "ernie"):
        return None
    if checkpoint.kind == "cross":
        return "cross"
    dense = any(name == "Dense" for name, _ in checkpoint.modules)
    return (
        None if dense or heads.pooling_modes(checkpoint) not in (["mean"], ["cls"]) else "siamese"
    )
