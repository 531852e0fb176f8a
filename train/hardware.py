"""Choosing the device, the precision and the threads."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from accelerate import Accelerator

from qmkit.errors import QmError
from qmkit.scoring.cores import allowed_cores

_log = logging.getLogger("qmkit")


@contextmanager
def start(device: str, threads: int | None, *, mixed: bool) -> Iterator[Accelerator]:
    """Yield this process's accelerator, in mixed precision if the hardware has it built in."""
    if device == "cuda" and not torch.cuda.is_available():
        raise QmError("torch finds no CUDA device; install its CUDA build, or use --device cpu")
    cpu = device == "cpu" or not torch.cuda.is_available()
    if cpu:
        features = torch.cpu.get_capabilities()
        half = "bf16" if features.get("avx512_bf16") or features.get("amx_bf16") else "no"
    else:
        half = "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    accelerator = Accelerator(cpu=cpu, mixed_precision=half if mixed else "no")
    neighbours = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    # torch's own choice counts physical cores, but ignores a container's quota.
    torch.set_num_threads(
        threads or min(torch.get_num_threads(), -(-allowed_cores() // neighbours))
    )
    count, precision = accelerator.num_processes, accelerator.mixed_precision.replace("no", "fp32")
    _log.info(
        "device: %s in %s%s", accelerator.device, precision, f", {count} processes" * (count > 1)
    )
    try:
        yield accelerator
    except torch.OutOfMemoryError as error:
        raise QmError("the GPU ran out of memory; lower --batch-size") from error
    accelerator.end_training()
