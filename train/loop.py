"""The one training loop, for every architecture and any number of processes."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator

from qmkit.errors import QmError
from qmkit.export.examples import Examples
from qmkit.export.weights import Floats
from qmkit.progress import progress_bar
from qmkit.scoring.metrics import auc
from qmkit.scoring.scorer import Pair
from qmkit.text.arrays import Integers
from qmkit.train.models.common import PairModel
from qmkit.train.objectives import Objective
from qmkit.train.state import Progress, State

_WARM_UP = 0.1
_STEPS_PER_CHECK, _MOST_CHECKS_PER_EPOCH = 400, 4
_SAVE_SECONDS, _SAVE_SHARE = 30, 0.02
_SCORING_PAIRS = 64
_PASS_TOKENS = 8192
"""A larger batch goes through in parts, so that long questions cannot use up the memory."""

_log = logging.getLogger("qmkit")


@torch.no_grad()
def predict(model: PairModel, pairs: Sequence[Pair], accelerator: Accelerator) -> Floats:
    """Return the cosines or log-odds of prepared pairs, which the processes share out."""
    model.eval()
    order = np.argsort(model.lengths(pairs), kind="stable")
    batches = np.split(order, range(_SCORING_PAIRS, len(pairs), _SCORING_PAIRS))
    raw = torch.zeros(len(pairs), device=accelerator.device)
    with accelerator.autocast():  # Held open, it converts the weights only once.
        for batch in batches[accelerator.process_index :: accelerator.num_processes]:
            raw[batch] = model([pairs[position] for position in batch]).raw
    total: Floats = accelerator.reduce(raw, "sum").cpu().numpy()
    if not np.isfinite(total).all():
        raise _diverged()
    return total


class Loop:
    """Minimizes an objective, and leaves its model with the weights that did best."""

    def __init__(self, objective: Objective, accelerator: Accelerator, held_out: Examples) -> None:
        self._objective, self._settings = objective, objective.settings
        self._accelerator, self._held_out = accelerator, held_out
        self._epoch_steps = -(-len(objective.members) // self._settings.batch_size)
        self._steps = self._epoch_steps * self._settings.epochs
        self._weights = {name: w for name, w in objective.named_parameters() if w.requires_grad}
        self._wrapped, self._optimizer = accelerator.prepare(objective, self._new_optimizer())

    def run(self, path: Path, job: dict[str, Any], *, resume: bool) -> tuple[Progress, Floats]:
        """Train to the end or to an early stop, saving to ``path`` and perhaps going on from it.

        Returns:
            How it went, and the best weights' cosines or log-odds on the held-out pairs.
        """
        state = State(path, job, dict(self._weights), self._optimizer)
        if resume:
            state.load()
        progress, main = state.progress, self._accelerator.is_main_process
        if progress.step:
            _log.info(f"resuming at step {progress.step:,} of {self._steps:,}")
        steps = self._accelerator.gather(
            torch.tensor([progress.step], device=self._accelerator.device)
        )
        if (steps != progress.step).any():
            raise QmError(f"not every machine sees {path}; put -o on a disk that they share")
        self._wrapped.train()
        losses: list[float] = []
        examples, seconds, next_save = 0, 0.0, time.monotonic() + _SAVE_SECONDS
        with progress_bar(self._steps, "Training", hidden=not main) as advance:
            advance(progress.step)
            for batch in self._batches(progress.step):
                if 0 < self._settings.patience <= progress.checks_since_best:
                    _log.info("stopping early: no gain in %d checks", self._settings.patience)
                    break
                started = time.monotonic()
                losses.append(self._step(batch, progress.step))
                examples, seconds = examples + len(batch), seconds + time.monotonic() - started
                progress.step += 1
                advance(1)
                if checked := self._is_check(progress.step):
                    speed = f"{examples / seconds:,.0f} {self._objective.unit}/s"
                    self._check(state, f"loss {np.mean(losses):.4f}, {speed}")
                    losses, examples, seconds = [], 0, 0.0
                if main and (checked or time.monotonic() > next_save):
                    started = time.monotonic()
                    state.save()
                    spent = time.monotonic() - started
                    next_save = started + max(_SAVE_SECONDS, spent / _SAVE_SHARE)
        self._accelerator.unwrap_model(self._wrapped, keep_fp32_wrapper=False)
        return progress, state.return_to_best()

    def _new_optimizer(self) -> torch.optim.Optimizer:
        groups: dict[tuple[float, float], list[torch.Tensor]] = {}
        for name, weight in self._weights.items():
            decays = weight.ndim > 1 and "embeddings" not in name
            key = self._objective.learning_rate(name), self._settings.weight_decay * decays
            groups.setdefault(key, []).append(weight)
        return torch.optim.AdamW(
            [{"params": own, "peak": k[0], "weight_decay": k[1]} for k, own in groups.items()],
            fused=True,
        )

    def _batches(self, start: int) -> Iterator[Integers]:
        first, done = divmod(start, self._epoch_steps)
        for epoch in range(first, self._settings.epochs):
            plan = self._objective.plan(np.random.default_rng([self._settings.seed, epoch]))
            yield from plan[done if epoch == first else 0 :]

    def _step(self, batch: Integers, step: int) -> float:
        accelerator = self._accelerator
        rank = accelerator.process_index
        chance = np.random.default_rng([self._settings.seed, step, rank + 1])
        torch.manual_seed(int(chance.integers(2**63)))
        mine = np.array_split(batch, accelerator.num_processes)[rank]
        mine = mine if len(mine) else batch[:1]  # Every process must take part in a step.
        rising = (step + 1) / (_WARM_UP * self._steps)
        falling = (1 - step / self._steps) / (1 - _WARM_UP)
        for group in self._optimizer.param_groups:
            group["lr"] = group["peak"] * min(rising, falling, 1)
        passes = -(-self._objective.count_tokens(mine) // _PASS_TOKENS)
        parts = np.array_split(mine, min(passes, len(mine)))
        total = 0.0
        for part in parts:
            with nullcontext() if part is parts[-1] else accelerator.no_sync(self._wrapped):
                loss = self._wrapped(part, chance) * len(part) / len(mine)
                accelerator.backward(loss)
            total += loss.item()
        if not np.isfinite(total):
            raise _diverged()
        accelerator.clip_grad_norm_(self._weights.values(), 1.0)
        self._optimizer.step()
        self._optimizer.zero_grad()
        return total

    def _is_check(self, step: int) -> bool:
        checks = min(max(self._epoch_steps // _STEPS_PER_CHECK, 1), _MOST_CHECKS_PER_EPOCH)
        return step * checks % self._epoch_steps < checks

    def _check(self, state: State, summary: str) -> None:
        raw = predict(self._objective.model, self._held_out.pairs, self._accelerator)
        self._wrapped.train()
        progress, value = state.progress, auc(raw, self._held_out.labels)
        if not self._settings.keep_best or value >= max(progress.aucs.values(), default=0):
            state.keep_as_best(raw)
        progress.aucs[progress.step] = value
        epoch, epochs = round(progress.step / self._epoch_steps, 2), self._settings.epochs
        _log.info("epoch %g of %d: held-out AUC %.4f, %s", epoch, epochs, value, summary)


def _diverged() -> QmError:
    return QmError(
        "training gave NaN or infinity; start anew with --force and a lower --learning-rate"
    )
