"""Dedup: pairwise F1 and speed beside paraphrase mining and SemHash, and how its time grows."""

import time
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from challenge_files import LANGUAGES, Ticket, read_tickets
from contestants import Contestant, searcher, semhash
from search_sets import groups_of, pile
from searching import fastest_batch

_SIZE = 20_000
_COSINES = [step / 100 for step in range(60, 100)]
# The tickets are few, so a wider and finer search for a peer's best threshold costs little.
_TICKET_COSINES = [step / 200 for step in range(60, 200)]
_STATIC = {"zh": "minishlab/potion-multilingual-128M", "en": "minishlab/potion-base-8M"}
_NO_MODEL = "not run, as its model could not be downloaded"


class _Tally(NamedTuple):
    """Pairs of tickets, by what they are to each other."""

    planted: int
    near_misses: int
    unrelated: int
    under_one_boilerplate: int


def pairwise_f1(found: Sequence[Hashable], true: list[int]) -> float:
    """Return the F1 of the pairs that share a group."""

    def pairs(groups: Iterable[Hashable]) -> int:
        return sum(size * (size - 1) // 2 for size in Counter(groups).values())

    return 2 * pairs(zip(found, true, strict=True)) / (pairs(found) + pairs(true))


def _best_cosine(peer: Contestant, texts: list[str], true: list[int], among: list[float]) -> float:
    """Return the threshold at which a peer has its best pairwise F1."""
    tried = peer.request(job="dedup", texts=texts, cosines=among)["found"]
    return max(zip((pairwise_f1(found, true) for found in tried), among, strict=True))[1]


def race(data: Path, model: Path, work: Path, peers: list[str], split: str) -> Iterator[str]:
    """Yield a table. Each peer's threshold is its best on dev, and qmkit's is its default."""
    yield "| Set | Questions | | Pairwise F1 | Seconds | qmkit's lead |\n" + "|---" * 6 + "|"
    own = searcher("qmkit", model)
    others = [*(searcher(name, work / "sentence") for name in peers), semhash(work)]
    for name, language in ("lcqmc", "zh"), ("qqp", "en"):
        (dev, dev_groups), (test, groups) = (
            pile(groups_of(data / name / f"{each}.tsv"), _SIZE) for each in ("dev", split)
        )
        start, static = f"| {name} | {len(test):,} |", semhash(work, _STATIC[language])
        own.request(job="dedup", texts=dev[:500])
        for peer in *others, static:
            if peer is static and not static.request(job="has_model")["found"]:
                yield f"{start} {peer.name} | {_NO_MODEL} | | |"
                continue
            fastest_batch(peer, "dedup", dev[:500], cosines=[])
            best, replies = _best_cosine(peer, dev, dev_groups, _COSINES), []
            for each in own, peer, own:  # A peer runs between two runs of qmkit's.
                time.sleep(0.3)
                replies.append(each.request(job="dedup", texts=test, cosines=[best]))
            seconds = (replies[0]["seconds"] + replies[2]["seconds"]) / 2
            if peer is others[0]:
                f1 = pairwise_f1(replies[0]["found"], groups)
                yield f"{start} qmkit | {100 * f1:.1f} | {seconds:.1f} | |"
            f1, theirs = pairwise_f1(replies[1]["found"][0], groups), replies[1]["seconds"]
            lead = f"{theirs / seconds:.2f}x"
            yield f"{start} {peer.name}, at {best} | {100 * f1:.1f} | {theirs:.1f} | {lead} |"
        static.stop()
    for each in own, *others:
        each.stop()


def _tally(pairs: Iterable[tuple[Ticket, Ticket]]) -> _Tally:
    planted = near_misses = unrelated = under_one = 0
    for a, b in pairs:
        if a.cluster == b.cluster:
            planted += 1
        elif a.family == b.family:
            near_misses += 1
        else:
            unrelated += 1
            under_one += a.boilerplate == b.boilerplate != "none"
    return _Tally(planted, near_misses, unrelated, under_one)


def _ticket_row(name: str, rows: list[Ticket], groups: dict[str, Hashable]) -> str:
    pairs = list(combinations(rows, 2))
    every, merged = _tally(pairs), _tally((a, b) for a, b in pairs if groups[a.id] == groups[b.id])
    f1 = pairwise_f1([groups[row.id] for row in rows], [row.cluster for row in rows])
    cells = [
        f"{merged.planted / every.planted:.1%} ({merged.planted} of {every.planted})",
        f"{merged.near_misses} of {every.near_misses}",
        f"{merged.unrelated:,}",
        f"{merged.under_one_boilerplate:,} of {every.under_one_boilerplate:,}",
        f"{100 * f1:.1f}",
    ]
    return f"| {name} | {' | '.join(cells)} |"


def _group_tickets(
    peer: Contestant, dev: list[Ticket], rows: list[Ticket]
) -> tuple[float, list[int]]:
    """Return a peer's best threshold on dev, and its groups for some tickets at that threshold."""
    texts, true = [row.question for row in dev], [row.cluster for row in dev]
    best = _best_cosine(peer, texts, true, _TICKET_COSINES)
    reply = peer.request(job="dedup", texts=[row.question for row in rows], cosines=[best])
    return best, reply["found"][0]


def tickets(model: Path, work: Path, split: str) -> Iterator[str]:
    """Yield a table of the challenge set's tickets.

    qmkit gets the whole file and no options. A peer gets each language apart, with the threshold
    of its best pairwise F1 on that language's dev tickets.
    """
    yield (
        "| Tickets | | Planted duplicates found | Near misses merged | Unrelated pairs merged "
        "| Those under one boilerplate | Pairwise F1 |\n" + "|---" * 7 + "|"
    )
    dev, rows = read_tickets("dev"), read_tickets(split)
    own = searcher("qmkit", model)
    found = own.request(job="dedup", texts=[row.question for row in rows])["found"]
    own.stop()
    results = {"qmkit": {row.id: group for row, group in zip(rows, found, strict=True)}}
    shared = {"sentence-transformers": searcher("torch", work / "sentence")}
    shared["SemHash, our weights"] = semhash(work)
    for language, title in LANGUAGES.items():
        tuning, some = ([r for r in each if r.language == language] for each in (dev, rows))
        static = semhash(work, _STATIC[language])
        yield _ticket_row(f"{title} | qmkit", some, results["qmkit"])
        for name, peer in (*shared.items(), ("SemHash, its own models", static)):
            if peer is static and not static.request(job="has_model")["found"]:
                yield f"| {title} | {peer.name} | {_NO_MODEL} | | | | |"
                continue
            best, found = _group_tickets(peer, tuning, some)
            groups = results.setdefault(name, {})
            groups |= {row.id: (language, at) for row, at in zip(some, found, strict=True)}
            label = peer.name if peer is static else name
            yield _ticket_row(f"{title} | {label}, at {best}", some, groups)
        static.stop()
    for peer in shared.values():
        peer.stop()
    for name, groups in results.items():
        if len(groups) == len(rows):
            yield _ticket_row(f"All {len(rows)} | {name}", rows, groups)


def growth(data: Path, model: Path, work: Path) -> Iterator[str]:
    """Yield a table of a pile and of one ten times as large."""
    yield "| Questions | | Pairwise F1 | Seconds |\n" + "|---" * 4 + "|"
    groups = groups_of(data / "lcqmc/train.tsv")
    own, peer = searcher("qmkit", model), searcher("OpenVINO int8", work / "sentence")
    own.request(job="dedup", texts=pile(groups, 500)[0])
    fastest_batch(peer, "dedup", pile(groups, 500)[0], cosines=[])
    for each, size in (own, _SIZE), (own, 10 * _SIZE), (own, _SIZE), (peer, 10 * _SIZE):
        texts, true = pile(groups, size)
        reply = each.request(job="dedup", texts=texts, cosines=_COSINES[-10:])
        tried = reply["found"] if each.is_peer else [reply["found"]]
        f1 = max(pairwise_f1(found, true) for found in tried)
        yield f"| {size:,} | {each.name} | {100 * f1:.1f} | {reply['seconds']:.1f} |"
    for each in own, peer:
        each.stop()
