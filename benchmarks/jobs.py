"""Benchmark search, dedup and the server, and print the tables. See docs/benchmarks.md."""

import argparse
from pathlib import Path

import deduplicating
import faq_bot
import searching
import serving
from contestants import build_peers, default_model
from platformdirs import user_cache_path

_PEERS = ["OpenVINO int8", "torch"]


def main() -> None:
    """Run the parts that were asked for."""
    parts = {
        "faq": lambda: faq_bot.table(data, model, work, options.split),
        "quality": lambda: searching.quality(data, models, splits),
        "rerank": lambda: searching.reranking(data, models, options.split),
        "latency": lambda: searching.latency(data, model),
        "search": lambda: searching.throughput(data, model, work),
        "dedup": lambda: deduplicating.race(data, model, work, _PEERS, options.split),
        "growth": lambda: deduplicating.growth(data, model, work),
        "serve": lambda: serving.throughput(data, model, options.split),
        "overload": lambda: serving.overload(data, model),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds lcqmc/, qqp/, afqmc/, faq/ and intents/")
    parser.add_argument("--work", type=Path, default=user_cache_path("qmkit-benchmarks"))
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    options = parser.parse_args()
    data, work = options.data, options.work.resolve()
    splits = searching.FINAL if options.split == "test" else searching.TUNING
    model = default_model(work / "sentence-int8")
    if {"search", "dedup", "growth"} & set(options.only):
        build_peers(data, work, "sentence", peers=_PEERS if "dedup" in options.only else _PEERS[:1])
    # accuracy.py trains these.
    trained = {name: work / name / "model" for name in (*splits, "ernie-tenth")}
    models = {"default": model} | {name: own for name, own in trained.items() if own.exists()}
    for name in options.only:
        print(f"\n### {name}\n")
        for line in parts[name]():
            print(line, flush=True)


if __name__ == "__main__":
    main()
