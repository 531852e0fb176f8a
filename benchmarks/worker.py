"""One contestant in a process of its own: ``python worker.py FOLDER KIND BACKEND``.

Each line of input is a JSON request with ``calls`` (lists of pairs) and ``batch``. The reply has
the seconds of each call, the outputs, and the peak memory since the last reply. A peer's outputs
are cosines or logits. qmkit's are its scores, with all the work that a user pays for, unless the
request asks for ``raw`` ones.
"""

import json
import os
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any


def load(folder: Path, kind: str, backend: str) -> Callable[[Any, dict[str, Any]], Any]:
    """Return a function from pairs and their request to the outputs."""
    if backend != "qmkit":
        import peers

        score = peers.load(folder, kind, backend)
        return lambda pairs, request: score(pairs, request["batch"])
    from qmkit import Matcher

    matcher = Matcher.load(folder, device="cpu", mapped=True)  # As qm-score does.
    return lambda pairs, request: matcher.score(pairs, raw=request.get("raw", False))


def main() -> None:
    """Answer requests until the input ends."""
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Libraries print what they like.
    score = load(Path(sys.argv[1]), sys.argv[2], sys.argv[3])
    for line in sys.stdin:
        request = json.loads(line)
        seconds, found = [], []
        for pairs in request["calls"]:
            start = time.perf_counter()
            outputs = score(pairs, request)
            seconds.append(time.perf_counter() - start)
            found += outputs.tolist()
        peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
        Path("/proc/self/clear_refs").write_text("5")
        reply = {"seconds": seconds, "outputs": found, "megabytes": int(peak) * 1024 / 1e6}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
