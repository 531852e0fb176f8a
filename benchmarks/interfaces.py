"""Each job through each interface, beside the model's bare inference. See docs/benchmarks.md."""

import argparse
import random
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import chain, cycle, islice
from pathlib import Path
from statistics import median

from c_library import Host, compile_host
from clients import Server
from contestants import default_model, is_current, read
from platformdirs import user_cache_path

from qmkit import Index, Matcher, deduplicate
from qmkit.export.evidence import Wanted
from qmkit.export.pipeline import export
from qmkit.files.faq import read_faq
from qmkit.files.output import Format, write_table
from qmkit.gml.labelled import read_file
from qmkit.scoring.batches import equal_length_batches
from qmkit.scoring.encoder import BATCH_TOKENS
from qmkit.scoring.scorer import Pair, compare_all, network_inputs
from qmkit.scoring.session import open_session
from qmkit.text.spelling import fold
from qmkit.text.tokenizer import Item, Tokenizer

Timer = Callable[[], float]
_INTERFACES = "Command", "Python", "C", "HTTP"


def _pairs(data: Path, kind: str, size: int) -> list[Pair]:
    """Return pairs that share no text. Past the end of the data, texts get a number."""
    answers = [row[2] for row in read_faq(data / "faq/insurance_corpus.tsv")[0].rows]
    short, english = (
        [text for row in read(data / name / "train.tsv") for text in row.pair]
        for name in ("afqmc", "qqp")
    )
    long = [text[:400] for text in answers if len(text) > 200]
    texts = {"short": short, "long": long, "mixed": short[: len(english)] + english + long}[kind]
    texts = list(dict.fromkeys(" ".join(text.split()) for text in texts))
    random.Random(0).shuffle(texts)
    numbered = (f"{at // len(texts) or ''} {text}".strip() for at, text in enumerate(cycle(texts)))
    return list(islice(zip(numbered, numbered, strict=True), size))


def _timed(call: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def _bare(matcher: Matcher, items: list[Item]) -> Timer:
    """Time onnxruntime alone, on arrays that are made beforehand."""
    tokenizer = Tokenizer(matcher.folder, matcher.manifest.text)
    session, _ = open_session(matcher.folder, "cpu", None)
    tokens = tokenizer.encode_all(list(dict.fromkeys(items)))
    lengths, segment = [len(each.ids) for each in tokens], tokenizer.rules.template.second_segment
    budget = min(BATCH_TOKENS["cpu"], -(-sum(lengths) // matcher.threads))
    batches = equal_length_batches(lengths, budget)
    feeds = [session.feed([tokens[at] for at in own], segment) for own in batches]
    pool = ThreadPoolExecutor(matcher.threads)
    return partial(_timed, lambda: sum(1 for _ in pool.map(session.compute, feeds)))


def _command(name: str, *arguments: object) -> Timer:
    line = [Path(sys.executable).with_name(name), *map(str, arguments), "--device", "cpu"]
    return partial(_timed, partial(subprocess.run, line, check=True, capture_output=True))


def _http(server: Server, path: str, bodies: list[object], clients: int) -> Timer:
    def timer() -> float:
        seconds, replies = server.ask(path, bodies, min(clients, len(bodies)))
        assert {reply.status for reply in replies} == {200}
        return seconds

    return timer


@contextmanager
def _timers(job: str, model: Path, pairs: list[Pair], data: Path) -> Iterator[dict[str, Timer]]:
    matcher = Matcher.load(model, device="cpu", gml=job == "gml")
    file = model.with_name("input.tsv")
    matcher.warm_up()
    rules, questions = matcher.manifest.text, [first for first, _ in pairs]
    with file.open("wb") as stream:
        rows = ((*pair, at % 2) for at, pair in enumerate(pairs))
        write_table(stream, Format.TSV, ["text_a", "text_b", "label"], rows)
    # The bare run reads the text as qmkit rewrites it, which can have another number of tokens.
    if job in ("score", "gml", "eval"):
        texts, *_ = compare_all(matcher.tokenizer, pairs)
        inputs = (network_inputs(matcher.manifest.kind, rules.prepare(pair)) for pair in texts)
        timers = {"Bare": _bare(matcher, list(chain.from_iterable(inputs)))}
    else:
        timers = {"Bare": _bare(matcher, [rules.normalizer.apply(fold(q)) for q in questions])}
    if job == "eval":
        yield timers | {"Command": _command("qm-eval", file, "-m", model)}
        return
    if job == "dedup":
        command = _command("qm-dedup", file, "-m", model, "--columns", 1)
        yield timers | {
            "Command": command,
            "Python": partial(_timed, deduplicate, matcher, questions),
        }
        return
    compile_host(model.parent)
    if job in ("score", "gml"):
        host = Host(model, per_call=len(pairs))
        timers |= {
            "Command": _command("qm-score", file, "-m", model, *["--gml"] * (job == "gml")),
            "Python": partial(_timed, matcher.score, pairs),
            "C": lambda: host.ask(pairs).seconds,
        }
        if job == "gml":
            yield timers
            return
        bodies = [{"pairs": pairs[at : at + 500]} for at in range(0, len(pairs), 500)]
        with Server(model) as server:
            yield timers | {"HTTP": _http(server, "/score", bodies, 2)}
        return
    index, saved = Index.build(matcher, data / "faq/insurance_corpus.tsv"), file.with_suffix(".qmi")
    index.save(saved)
    host, bodies = Host(model, per_call=len(pairs), index=saved), [{"query": q} for q in questions]
    with Server(model, "--faq", saved) as server:
        yield timers | {
            "Command": _command("qm-search", saved, file, "-m", model, "--columns", 1),
            "Python": partial(_timed, index.search, questions),
            "C": lambda: host.ask(pairs).seconds,
            "HTTP": _http(server, "/search", bodies, 256),
        }


def main() -> None:
    """Print a row for each case."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds lcqmc/, qqp/, afqmc/ and faq/")
    parser.add_argument(
        "cases",
        nargs="+",
        metavar="JOB:MODEL:TEXTS:SIZE",
        help="score, gml, eval, search or dedup; default, default+evidence or a run of "
        "accuracy.py; short, long or mixed",
    )
    parser.add_argument("--work", type=Path, default=user_cache_path("qmkit-benchmarks"))
    parser.add_argument("--only", nargs="+", choices=_INTERFACES, default=_INTERFACES)
    options = parser.parse_args()
    default_model(options.work / "default/model")
    if not is_current(refined := options.work / "default+evidence/model"):
        labelled = random.Random(0).sample(read_file(options.data / "lcqmc/train.tsv")[0], 6000)
        export("default", refined, quantize=True, evidence=Wanted(labelled), force=True)
    print(f"| Job | Model | Texts | Size | Bare, ms | {' | '.join(_INTERFACES)} |\n{'|---' * 9}|")
    for job, name, kind, count in (case.split(":") for case in options.cases):
        size, model = int(count), options.work / name / "model"
        with _timers(job, model, _pairs(options.data, kind, size), options.data) as timers:
            ratios = {name: [] for name in options.only if name in timers}
            for interface in [each for each in ratios if each != "Command"] * 3 * (size < 100):
                timers[interface]()  # The first such calls open a session of their own.
            bare, spent = [timers["Bare"]()], 0.0
            # Each interface runs between two bare runs, for a few seconds or at least once.
            while spent < 3 and len(bare) < 12 * len(ratios):
                for interface, own in ratios.items():
                    seconds = timers[interface]()
                    bare.append(timers["Bare"]())
                    own.append(2 * seconds / sum(bare[-2:]))
                    spent += seconds + bare[-1]
        cells = [f"{median(ratios[each]):.2f}x" if each in ratios else "" for each in _INTERFACES]
        start = f"| {job} | `{name}` | {kind} | {size:,} | {1000 * median(bare):,.1f} |"
        print(start, " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
