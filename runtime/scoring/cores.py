"""How many cores this process may really use, and lending one to a side job."""

import math
import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def beside[T](cores: int, job: Callable[..., T], *arguments: object) -> Iterator[Future[T]]:
    """Run a job that releases the GIL during the block or, with one core, before it.

    The job must import nothing. A signal that ends this thread's wait for the import lock leaves
    that lock held, and the job would never end.
    """
    with ThreadPoolExecutor(1, "qmkit") as pool:
        future = pool.submit(job, *arguments)
        if cores == 1:
            future.result()
        yield future


def allowed_cores(root: Path = Path("/")) -> int:
    """Return the lower of the CPU affinity and the container's quota."""
    affinity = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
    return min([len(affinity) or os.cpu_count() or 1, *_quotas(root)])


def _quotas(root: Path) -> Iterator[int]:
    """Yield the quota of the process's control group and of each above it, v1 or v2."""
    groups = [Path()]
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                group = Path(name.lstrip("/"))
                groups += [group, *group.parents]
    mount = root / "sys/fs/cgroup"
    for group in set(groups):
        v1 = [mount / "cpu" / group / name for name in ("cpu.cfs_quota_us", "cpu.cfs_period_us")]
        for files in [mount / group / "cpu.max"], v1:
            with suppress(OSError, ValueError):  # No such file, or "max".
                quota, period = map(int, " ".join(file.read_text() for file in files).split())
                if quota > 0:
                    yield math.ceil(quota / period)
