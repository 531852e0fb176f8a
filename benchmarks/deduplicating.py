"""Dedup: pairwise F1 and speed beside paraphrase mining, and how its time grows."""

import time
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path

from contestants import searcher
from search_sets import groups_of, pile
from searching import fastest_batch

_SIZE = 20_000
_COSINES = [step / 100 for step in range(80, 100)]


def pairwise_f1(found: list[int], true: list[int]) -> float:
    """Return the F1 of the pairs that share a group."""

    def pairs(groups: Iterable[Hashable]) -> int:
        return sum(size * (size - 1) // 2 for size in Counter(groups).values())

    return 2 * pairs(zip(found, true, strict=True)) / (pairs(found) + pairs(true))


def race(data: Path, model: Path, work: Path, peers: list[str]) -> Iterator[str]:
    """Yield a table. The peers' threshold is their best on dev, and qmkit's is its default."""
    yield "| Set | Questions | | Pairwise F1 | Seconds | qmkit's lead |\n" + "|---" * 6 + "|"
    own, others = searcher("qmkit", model), [searcher(name, work / "sentence") for name in peers]
    for name in "lcqmc", "qqp":
        (dev, dev_groups), (test, groups) = (
            pile(groups_of(data / name / f"{split}.tsv"), _SIZE) for split in ("dev", "test")
        )
        for peer in others:
            fastest_batch(peer, "dedup", dev[:500], cosines=[])
        tried = others[0].request(job="dedup", texts=dev, cosines=_COSINES)["found"]
        _, best = max(zip((pairwise_f1(f, dev_groups) for f in tried), _COSINES, strict=True))
        own.request(job="dedup", texts=dev[:500])
        for peer in others:  # Each runs between two runs of qmkit's.
            replies = []
            for each in own, peer, own:
                time.sleep(0.3)
                replies.append(each.request(job="dedup", texts=test, cosines=[best]))
            seconds = (replies[0]["seconds"] + replies[2]["seconds"]) / 2
            start = f"| {name} | {len(test):,} |"
            if peer is others[0]:
                f1 = pairwise_f1(replies[0]["found"], groups)
                yield f"{start} qmkit | {100 * f1:.1f} | {seconds:.1f} | |"
            f1, theirs = pairwise_f1(replies[1]["found"][0], groups), replies[1]["seconds"]
            lead = f"{theirs / seconds:.2f}x"
            yield f"{start} {peer.name}, at {best} | {100 * f1:.1f} | {theirs:.1f} | {lead} |"
    for each in own, *others:
        each.stop()


def growth(data: Path, model: Path, work: Path) -> Iterator[str]:
    """Yield a table of a pile and of one ten times as large."""
    yield "| Questions | | Pairwise F1 | Seconds |\n" + "|---" * 4 + "|"
    groups = groups_of(data / "lcqmc/train.tsv")
    own, peer = searcher("qmkit", model), searcher("OpenVINO int8", work / "sentence")
    own.request(job="dedup", texts=pile(groups, 500)[0])
    fastest_batch(peer, "dedup", pile(groups, 500)[0], cosines=[])
    for each, size in (own, _SIZE), (own, 10 * _SIZE), (own, _SIZE), (peer, 10 * _SIZE):
        texts, true = pile(groups, size)
        reply = each.request(job="dedup", texts=texts, cosines=_COSINES[10:])
        tried = reply["found"] if each.is_peer else [reply["found"]]
        f1 = max(pairwise_f1(found, true) for found in tried)
        yield f"| {size:,} | {each.name} | {100 * f1:.1f} | {reply['seconds']:.1f} |"
    for each in own, peer:
        each.stop()
