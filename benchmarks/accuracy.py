"""Train, export to int8 and evaluate, with a user's commands. See docs/benchmarks.md."""

import argparse
import json
import random
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

from contestants import read
from platformdirs import user_cache_path


class Data(NamedTuple):
    """Files under the data folder, each perhaps with the share of its rows to use."""

    train: tuple[str, float]
    dev: tuple[str, float] | None
    test: str
    calibrate: str | None = None
    teacher: str | None = None
    """The run to distil."""
    unlabelled: tuple[str, float] | None = None
    languages: str | None = None


_LCQMC = Data(("lcqmc/train", 1), ("lcqmc/dev", 1), "lcqmc/test")
_TENTH = _LCQMC._replace(train=("lcqmc/train", 0.1))
_FROM_ERNIE = _TENTH._replace(teacher="ernie-tenth", unlabelled=("lcqmc/train", 0.4))
_AFQMC = Data(("afqmc/train", 1), None, "afqmc/dev")
_QQP = Data(("qqp/train", 1), None, "qqp/test")
_QQP_WITH_DEV = _QQP._replace(dev=("qqp/dev", 0.3))
_BQ = Data(("bq/train", 1), ("bq/dev", 1), "bq/test")

_BERT = "--base google-bert/bert-base-chinese"
_FROZEN = "--freeze-base --width 192 --epochs 5 --patience 0"
_DSSM_ENCODERS = "transformer", "lstm", "gru", "bilstm", "bigru"
TABLES = {
    "default": {
        "lcqmc": (_LCQMC, ""),
        "qqp": (_QQP, ""),
        "qqp+dev": (_QQP._replace(calibrate="qqp/dev"), ""),
        "afqmc": (_AFQMC, ""),
    },
    "bert": {
        "ernie-tenth": (_TENTH, f"--arch ernie {_BERT} --epochs 1"),
        "glyce-tenth": (_TENTH, "--arch glyce --epochs 1"),
    },
    "imaf-chinese": {
        "afqmc": (_AFQMC, ""),
        "imaf-afqmc": (_AFQMC, "--arch imaf"),
        "siamese-tenth": (_TENTH, ""),
        "imaf-tenth": (_TENTH, "--arch imaf"),
    },
    "imaf-english": {
        "imaf": (_QQP_WITH_DEV, f"--arch imaf {_FROZEN}"),
        "imaf-no-tags": (_QQP_WITH_DEV, f"--arch imaf --no-tags {_FROZEN}"),
        **{
            f"dssm-{name}": (_QQP_WITH_DEV, f"--arch dssm --encoder {name} {_FROZEN}")
            for name in _DSSM_ENCODERS
        },
        "imaf-paper": (_QQP_WITH_DEV, "--arch imaf --preset paper --epochs 1"),
    },
    "less-data": {
        **{
            f"qqp-{share}": (_QQP._replace(train=("qqp/train", share / 100)), "")
            for share in (10, 20, 50)
        },
        "afqmc-10": (_AFQMC._replace(train=("afqmc/train", 0.1)), ""),
    },
    "students": {
        "lcqmc-student": (_LCQMC._replace(teacher="lcqmc"), ""),
        "qqp-8": (_QQP._replace(teacher="qqp"), "--layers 8"),
        "ernie-student": (_FROM_ERNIE, ""),
        "ernie-3": (_FROM_ERNIE, "--layers 3"),
        "lcqmc-student+trimmed": (_LCQMC._replace(teacher="lcqmc", languages="zh,en"), ""),
    },
    "bq": {
        "bq": (_BQ, ""),
        "ernie-bq": (_BQ, f"--arch ernie {_BERT}"),
        "glyce-bq": (_BQ, "--arch glyce"),
    },
}
RUNS = {name: run for table in TABLES.values() for name, run in table.items()}


def _command(name: str, *arguments: Any) -> str:
    line = [Path(sys.executable).with_name(name), *map(str, arguments)]
    return subprocess.run(line, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def _locate(name: str, options: argparse.Namespace) -> Path:
    folder, split = name.split("/")
    return (options.bq if folder == "bq" else options.data / folder) / f"{split}.tsv"


def _part(name: str, share: float, options: argparse.Namespace) -> Path:
    """Return a file, or a seeded sample of it."""
    if share == 1:
        return _locate(name, options)
    rows = read(_locate(name, options))
    rows = random.Random(0).sample(rows, int(share * len(rows)))
    path = options.work / f"{name.replace('/', '-')}-{share}.json"
    records = [{"text_a": row.pair[0], "text_b": row.pair[1], "label": row.label} for row in rows]
    path.write_text(json.dumps(records))
    return path


def _questions(name: str, share: float, options: argparse.Namespace) -> Path:
    """Return the questions of a sample, in an order that does not tell which were paired."""
    rows = read(_part(name, share, options))
    path = options.work / f"{name.replace('/', '-')}-{share}-questions.json"
    path.write_text(json.dumps(sorted({text for row in rows for text in row.pair})))
    return path


def build(name: str, options: argparse.Namespace) -> Path:
    """Return a run's model folder, training and exporting it if that has not been done."""
    data, flags = RUNS[name]
    checkpoint = options.work / name.partition("+")[0] / "checkpoint"
    model, threads = options.work / name / "model", _threads(options)
    if not checkpoint.exists():
        files = [
            _part(*data.train, options),
            *(["--dev", _part(*data.dev, options)] if data.dev else []),
        ]
        if data.teacher:
            files += ["--distill", build(data.teacher, options).with_name("checkpoint")]
        if data.unlabelled:
            files += ["--unlabelled", _questions(*data.unlabelled, options)]
        _command("qm-train", *files, *flags.split(), *threads, "--resume", "-o", checkpoint)
    if not model.exists():
        fit = ["--calibrate", _locate(data.calibrate, options)] if data.calibrate else []
        fit += ["--languages", data.languages] if data.languages else []
        _command("qm-export", checkpoint, "--quantize", *fit, "-o", model)
    return model


def _threads(options: argparse.Namespace) -> list[Any]:
    return ["--threads", options.threads] if options.threads else []


def measure(name: str, options: argparse.Namespace) -> dict[str, Any]:
    """Return a run's test figures."""
    model, result = build(name, options), options.work / name / "test.json"
    if not result.exists():
        test, threads = _locate(RUNS[name][0].test, options), _threads(options)
        result.write_text(_command("qm-eval", test, "-m", model, "--json", *threads))
    return json.loads(result.read_text())


def main() -> None:
    """Print the tables, or single rows, that were asked for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds lcqmc/, qqp/ and afqmc/")
    parser.add_argument("--bq", type=Path, help="holds the BQ corpus as {train,dev,test}.tsv")
    parser.add_argument("--work", type=Path, default=user_cache_path("qmkit-benchmarks"))
    parser.add_argument("--only", nargs="+", choices=list(TABLES | RUNS), metavar="TABLE_OR_RUN")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    tables = options.only or [name for name in TABLES if name != "bq" or options.bq]
    if not options.bq and any("bq" in name for name in tables):
        parser.error("name the folder of the BQ corpus with --bq")
    for table in tables:
        print(f"\n### {table}\n\n| Run | Options | Pairs | Accuracy | F1 | AUC |\n{'|---' * 6}|")
        for name in TABLES.get(table, [table]):
            found = measure(name, options)
            low, high = found["intervals"]["accuracy"]
            print(
                f"| {name} | {RUNS[name][1]} | {found['pairs']:,} | {100 * found['accuracy']:.2f} "
                f"({100 * low:.1f} to {100 * high:.1f}) | {100 * found['f1']:.2f} "
                f"| {found['auc']:.4f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
