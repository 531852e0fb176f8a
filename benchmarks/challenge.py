"""How often the default decisions are right, on near misses above all. See docs/benchmarks.md."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import deduplicating
import numpy as np
from challenge_files import LANGUAGES, Case, read_cases
from contestants import MODEL_ALONE, Contestant, build_peers, default_model, peer, read
from numpy.typing import NDArray
from platformdirs import user_cache_path

from qmkit import Matcher

Flags = NDArray[np.bool_]

_GROUPS = {
    "Numbers, dates and codes, right": ("number", "spelling"),
    "Negation, opposites, roles and names, right": ("negation", "opposite", "role", "name"),
    "Rare characters, right": ("rare_character",),
    "Long templates, right": ("template",),
    "Harmless twins that match": ("same_", "harmless_"),
    "True paraphrases that match": ("paraphrase",),
}
"""Each row's kinds of pair, by how their names start."""
_KEPT = "True paraphrases that the model alone matches, and that still match"


class Decisions(NamedTuple):
    """Which pairs each contestant calls a match."""

    qmkit: Flags
    peer: Flags
    alone: Flags
    """By qmkit's raw cosine on the text as given."""
    cosines: dict[str, float]
    """The peer's threshold for each language."""


def best_threshold(cosines: NDArray[np.float64], labels: Flags) -> float:
    """Return the most accurate threshold, half way between two cosines. Of a tie, the middle."""
    values, at = np.unique(cosines, return_inverse=True)
    # Raising the threshold past a value puts its non-matches right, and its matches wrong.
    gains = np.append(0, np.bincount(at, np.where(labels, -1, 1)).cumsum())
    edges = np.concatenate([[-1], values, [values[-1] + 1e-3]])
    best = np.flatnonzero(gains == gains.max())
    chosen = best[len(best) // 2]
    return float(edges[chosen : chosen + 2].mean())


def _decide(matcher: Matcher, other: Contestant, dev: list[Case], cases: list[Case]) -> Decisions:
    """Decide some pairs. The peer gets its most accurate threshold on each language of dev."""
    pairs = [case.pair for case in cases]
    cosines = tuning = np.array(other.ask([pairs])["outputs"])
    if dev != cases:
        tuning = np.array(other.ask([[case.pair for case in dev]])["outputs"])
    languages, labels = np.array([c.language for c in dev]), np.array([c.label for c in dev])
    best = {
        language: best_threshold(tuning[languages == language], labels[languages == language])
        for language in LANGUAGES
        if language in languages
    }
    return Decisions(
        matcher.score(pairs) >= matcher.threshold,
        cosines >= [best[case.language] for case in cases],
        MODEL_ALONE.apply(matcher.score(pairs, raw=True), pairs) >= MODEL_ALONE.threshold,
        best,
    )


def _header(*first: str) -> str:
    cells = [*first, "Pairs", "qmkit", "sentence-transformers", "The model alone"]
    return f"| {' | '.join(cells)} |\n{'|---' * len(cells)}|"


def _row(title: str, found: Decisions, labels: Flags, subset: Flags, digits: int = 1) -> str:
    """Return the percentage of a subset that each contestant has right."""
    right = [(own == labels)[subset] for own in (found.qmkit, found.peer, found.alone)]
    cells = [f"{100 * own.mean():.{digits}f}" if len(own) else "" for own in right]
    return f"| {title} | {subset.sum():,} | {' | '.join(cells)} |"


def near_misses(matcher: Matcher, other: Contestant, split: str) -> Iterator[str]:
    """Yield tables of the challenge set's pairs: by group and language, and then by kind."""
    cases = read_cases(split)
    found = _decide(matcher, other, read_cases("dev"), cases)
    kinds, languages, _, labels = zip(*cases, strict=True)
    kinds, languages, labels = np.array(kinds), np.array(languages), np.array(labels)
    groups = {
        title: np.array([case.kind.startswith(starts) for case in cases])
        for title, starts in _GROUPS.items()
    }
    if strays := set(kinds[~np.any(list(groups.values()), axis=0)].tolist()):
        raise ValueError(f"no row counts these kinds: {sorted(strays)}")
    groups[_KEPT] = (kinds == "paraphrase") & found.alone
    groups["All pairs, right"] = everything = np.ones(len(cases), np.bool_)
    parts = {name: languages == code for code, name in LANGUAGES.items()}
    for name, part in ({"Both languages": everything} | parts).items():
        yield _header(name)
        yield from (_row(title, found, labels, own & part) for title, own in groups.items())
        yield ""
    yield _header("Kind")
    yield from (_row(f"`{kind}`", found, labels, kinds == kind) for kind in np.unique(kinds))
    cosines = (f"{cosine:.3f} in {LANGUAGES[code]}" for code, cosine in found.cosines.items())
    yield f"\nThe threshold of sentence-transformers is {' and '.join(cosines)}."


def accuracy(matcher: Matcher, other: Contestant, data: Path, split: str) -> Iterator[str]:
    """Yield a table of the public sets."""
    yield _header("Set", "")
    notes = []
    for name, title, language in ("lcqmc", "LCQMC", "zh"), ("qqp", "Quora", "en"):
        dev, cases = (
            [Case(name, language, r.pair, bool(r.label)) for r in read(data / name / f"{each}.tsv")]
            for each in ("dev", split)
        )
        found, labels = _decide(matcher, other, dev, cases), np.array([c.label for c in cases])
        yield _row(f"{title} | Default accuracy", found, labels, np.ones_like(labels), 2)
        yield _row(f"{title} | {_KEPT}", found, labels, labels & found.alone, 2)
        notes.append(f"{found.cosines[language]:.3f} on {title}")
    yield f"\nThe threshold of sentence-transformers is {' and '.join(notes)}."


def main() -> None:
    """Print the tables that were asked for."""
    parts = {
        "pairs": lambda: near_misses(matcher, other, split),
        "tickets": lambda: deduplicating.tickets(model, work, split),
        "accuracy": lambda: accuracy(matcher, other, data, split),
        "dedup": lambda: deduplicating.race(data, model, work, ["torch"], split),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds lcqmc/ and qqp/")
    parser.add_argument("--work", type=Path, default=user_cache_path("qmkit-benchmarks"))
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    options = parser.parse_args()
    data, work, split = options.data, options.work.resolve(), options.split
    build_peers(data, work, "sentence", peers=["torch"])
    model = default_model(work / "sentence-int8")
    matcher, other = Matcher.load(model, device="cpu"), peer("torch", work, "sentence", "sentence")
    for name in options.only:
        print(f"\n### {name}: the {split} split\n")
        for line in parts[name]():
            print(line, flush=True)
        other.stop()


if __name__ == "__main__":
    main()
