"""Search: what it finds, what it wrongly answers, and how fast."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

import numpy as np
from c_library import Host, compile_host
from contestants import Contestant, searcher
from search_sets import SearchSet, groups_of, search_set

from qmkit import Index, Matcher
from qmkit.files.asked import open_questions
from qmkit.model.manifest import MANIFEST

_ENTRIES, _ROUND, _ROUNDS, _SINGLES = 100_000, 2000, 5, 250
FINAL = {"lcqmc": "test", "qqp": "test", "afqmc": "dev"}
TUNING = {"lcqmc": "dev", "qqp": "dev", "afqmc": "train"}


def _row(name: str, index: Index, queries: list[tuple[str, object]]) -> str:
    figures = index.evaluate(queries)
    false = "false_answers" if figures["uncovered_answered"] is None else "uncovered_answered"
    keys = "first_hit", "recall_at_k", "recall", false, "recall_with_suggestions"
    cells = [f"{100 * figures[key]:.1f}" for key in keys]
    return f"| {name} | {len(index.faq.rows):,} | {' | '.join(cells)} |"


def quality(data: Path, models: dict[str, Path], splits: dict[str, str]) -> Iterator[str]:
    """Yield a table. ``models`` has the default, and those trained on each set."""
    yield (
        "| Set, model | Entries | First hit | In the top 3 | Answered rightly | Uncovered answered "
        "| Rightly or suggested |\n" + "|---" * 7 + "|"
    )
    default = Matcher.load(models["default"])
    with open_questions(data / "faq/insurance_queries.tsv") as file:
        queries = [(query, cells[1]) for cells, query in file]
    yield _row(
        "Insurance, default", Index.build(default, data / "faq/insurance_corpus.tsv"), queries
    )
    for name, split in splits.items():
        own = search_set(groups_of(data / name / f"{split}.tsv")[:15_000])
        faq = [{"id": at, "question": text} for at, text in enumerate(own.faq)]
        queries = [*own.covered, *((text, None) for text in own.uncovered[:2000])]
        for model in filter(models.__contains__, ("default", name)):
            index = Index.build(Matcher.load(models[model]), faq)
            yield _row(f"{name}, {'default' if model == 'default' else 'trained'}", index, queries)


def reranking(data: Path, models: dict[str, Path], split: str) -> Iterator[str]:
    """Yield rows for a cross-encoder over the default model, and for that alone, on few queries."""
    own = search_set(groups_of(data / "lcqmc" / f"{split}.tsv")[:15_000])
    faq = [{"id": at, "question": text} for at, text in enumerate(own.faq)]
    queries = [*own.covered[:400], *((text, None) for text in own.uncovered[:200])]
    for name in filter(models.__contains__, ("default", "ernie-tenth")):
        yield _row(f"lcqmc, {name}", Index.build(Matcher.load(models[name]), faq), queries)


def _large(data: Path, model: Path) -> tuple[SearchSet, Path]:
    large = search_set(groups_of(data / "lcqmc/train.tsv"), _ENTRIES)
    saved = model.with_name("large.qmi")
    # An index that is older than the model's export may hold an earlier qmkit's threshold.
    if not saved.exists() or saved.stat().st_mtime < (model / MANIFEST).stat().st_mtime:
        Index.build(Matcher.load(model), large.faq).save(saved)
    return large, saved


def latency(data: Path, model: Path) -> Iterator[str]:
    """Yield a table of one query per call, beside encoding it and nothing else."""
    large, saved = _large(data, model)
    compile_host(model.parent)
    matcher, host = Matcher.load(model), Host(model, index=saved)
    index = Index.load(matcher, saved)

    def timed(call: Callable[[str], object], queries: list[str]) -> list[float]:
        marks = [time.perf_counter()]
        marks += [(call(query), time.perf_counter())[1] for query in queries]
        return np.diff(marks).tolist()

    timers = {
        "Encoding alone": lambda own: timed(
            lambda q: next(matcher.embed([[q]], repeats=False)), own
        ),
        "Python": lambda own: timed(index.search, own),
        "C": lambda own: host.ask([(query, "") for query in own]).calls,
    }
    seconds = {name: [] for name in timers}
    for start in range(0, 13 * _SINGLES, _SINGLES):
        for name, timer in timers.items():
            taken = timer([query for query, _ in large.covered[start : start + _SINGLES]])
            seconds[name] += taken if start else []
    yield (
        "| | Median, ms | p99, ms | p99 over encoding's median | Over its p99 |\n"
        + "|---" * 5
        + "|"
    )
    ends = {name: 1000 * np.quantile(own, [0.5, 0.99]) for name, own in seconds.items()}
    for name, (middle, high) in ends.items():
        ratios = " | ".join(f"{high / base:.2f}x" for base in ends["Encoding alone"])
        yield f"| {name} | {middle:.2f} | {high:.2f} | {ratios} |"


def fastest_batch(peer: Contestant, job: str, texts: list[str], **more: object) -> None:
    """Give a peer its fastest batch size."""
    seconds = dict.fromkeys([32, 64, 128, 256], float("inf"))
    for peer.batch in [*seconds] * 2:
        taken = peer.request(job=job, texts=texts, **more)["seconds"]
        seconds[peer.batch] = min(seconds[peer.batch], taken)
    peer.batch = min(seconds, key=seconds.get)


def throughput(data: Path, model: Path, work: Path) -> Iterator[str]:
    """Yield a table of queries in bulk, beside the fastest back end of sentence-transformers."""
    large, saved = _large(data, model)
    both = searcher("qmkit", model), searcher("OpenVINO int8", work / "sentence")
    both[1].batch = 128
    for each in both:
        each.request(job="index", texts=large.faq * each.is_peer, saved=str(saved))
    fastest_batch(both[1], "search", large.uncovered[:1000])
    asked, replies = large.covered[: _ROUND * _ROUNDS], ([], [])
    for start in range(0, len(asked), _ROUND):
        for each, own in zip(both, replies, strict=True):
            time.sleep(0.3)
            own.append(
                each.request(job="search", texts=[q for q, _ in asked[start : start + _ROUND]])
            )
    yield "| | Queries/s | qmkit's lead (range) | First hit | In the top 10 |\n" + "|---" * 5 + "|"
    for each, own in zip(both, replies, strict=True):
        each.stop()
        leads = [b["seconds"] / a["seconds"] for a, b in zip(replies[0], own, strict=True)]
        found = np.array([rows for reply in own for rows in reply["found"]])
        right = found == np.array([[row] for _, row in asked])
        yield (
            f"| {each.name} | {len(asked) / sum(reply['seconds'] for reply in own):,.0f} "
            f"| {median(leads):.2f}x ({min(leads):.2f} to {max(leads):.2f}) "
            f"| {right[:, 0].mean():.1%} | {right.any(axis=1).mean():.1%} |"
        )
