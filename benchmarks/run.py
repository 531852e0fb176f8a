"""Run every benchmark and print its table as Markdown. See docs/benchmarks.md."""

import argparse
from pathlib import Path

import c_library
import command
from contestants import MODEL_ALONE, line_up, prepare, read
from platformdirs import user_cache_path
from race import race, tune

from qmkit.model.manifest import read_manifest

_RACES = {
    "lcqmc": ("Default model, LCQMC", "sentence", "lcqmc"),
    "qqp": ("Default model, Quora Question Pairs", "sentence", "qqp"),
    "cross": ("bert-base-chinese as a cross-encoder, LCQMC", "cross", "lcqmc"),
}
_PARTS = [*_RACES, "start", "memory", "c", "c-cross", "c-memory"]


def main() -> None:
    """Prepare the contestants and run the parts that were asked for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds lcqmc/ and qqp/, with {train,dev,test}.tsv")
    parser.add_argument("--work", type=Path, default=user_cache_path("qmkit-benchmarks"))
    parser.add_argument("--only", nargs="+", choices=_PARTS, default=_PARTS)
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    parser.add_argument("--pairs", type=int, help="race on only this many pairs")
    options = parser.parse_args()
    data, work = options.data, options.work.resolve()
    prepare(data, work, cross=any("cross" in part for part in options.only))
    for title, kind, name in (_RACES[part] for part in options.only if part in _RACES):
        rows = read(data / name / f"{options.split}.tsv")[: options.pairs]
        print(f"\n### {title}: {len(rows):,} {options.split} pairs\n", flush=True)
        contestants, dev = line_up(work, kind), read(data / name / "dev.tsv")
        for contestant in contestants:
            tune(contestant, dev)
            contestant.ask([])  # Forget the memory that other batch sizes took.
        own = read_manifest(work / f"{kind}-int8").calibration
        race(contestants, rows, own.threshold, MODEL_ALONE if kind == "sentence" else own)
        for contestant in contestants:
            contestant.stop()
    if "start" in options.only:
        print("\n### Start to exit on 10 pairs\n")
        peers = [contestant for contestant in line_up(work, "sentence") if contestant.is_peer]
        command.start_up(work, peers, read(data / "lcqmc/dev.tsv"))
    if "memory" in options.only:
        print("\n### qm-score on long files\n")
        command.long_files(work, read(data / "lcqmc/train.tsv"), [20_000, 200_000])
    c_library.compile_host(work)
    for part, races in ("c", ["lcqmc", "qqp"]), ("c-cross", ["cross"]):
        for title, kind, name in map(_RACES.get, races if part in options.only else []):
            print(f"\n### From C: {title}\n")
            pairs = [row.pair for row in read(data / name / f"{options.split}.tsv")]
            contestants = [each for each in line_up(work, kind) if "float32" not in each.name]
            print(*c_library.speed(work / f"{kind}-int8", contestants, pairs), sep="\n", flush=True)
            for contestant in contestants:
                contestant.stop()
    if "c-memory" in options.only:
        print("\n### From C: memory and size\n")
        pairs = [row.pair for row in read(data / "lcqmc/dev.tsv")]
        print(*c_library.endurance(work, pairs), sep="\n")


if __name__ == "__main__":
    main()
