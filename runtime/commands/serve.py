"""``qm-serve``: scoring and search over HTTP."""

import gc
import os
import threading
from pathlib import Path
from typing import Annotated

import typer

from qmkit.commands import faq as faqs
from qmkit.commands import shell
from qmkit.commands.model import announce
from qmkit.commands.shell import log
from qmkit.errors import InputError, QmError
from qmkit.scoring.matcher import Matcher
from qmkit.scoring.threshold import threshold_text
from qmkit.serve.limits import Limits

_USUAL = Limits()


def _bound(meaning: str) -> object:
    return typer.Option(min=1, metavar="N", help=meaning)


def bounds(
    max_body: Annotated[int, _bound("Bytes in a request.")] = _USUAL.max_body,
    max_pairs: Annotated[int, _bound("Pairs in a request.")] = _USUAL.max_pairs,
    max_requests: Annotated[int, _bound("Requests accepted at once.")] = _USUAL.max_requests,
    max_queue: Annotated[int, _bound("Pairs accepted at once.")] = _USUAL.max_queue,
    max_batch: Annotated[int, _bound("Pairs scored together.")] = _USUAL.max_batch,
) -> Limits:
    """Return the limits that the options set."""
    return Limits(**locals())


@shell.grouped(reading=faqs.Reading, limits=bounds)
def serve(
    model: Annotated[str, typer.Option("--model", "-m", help="A model folder, or 'default'.")],
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8080,
    faq: Annotated[
        Path | None, typer.Option(metavar="F", help="A FAQ or a saved index, for /search.")
    ] = None,
    threshold: Annotated[
        float | None,
        shell.threshold_option(
            "The lowest score of a match: in /search with --faq, and otherwise in /score.",
            "fitted to the FAQ, or the model's",
        ),
    ] = None,
    api_key: Annotated[
        str | None,
        typer.Option(metavar="KEY", help="What clients must send.  [default: $QM_API_KEY]"),
    ] = None,
    no_auth: Annotated[
        bool, typer.Option("--no-auth", help="Answer anyone who can connect, with no key.")
    ] = False,
    *,
    reading: faqs.Reading,
    limits: Limits,
    device: shell.DeviceOption = "auto",
    threads: shell.ThreadsOption = None,
) -> None:
    """Serve TEI's and Cohere's rerank routes, /score and /search. SIGHUP reads the FAQ again."""
    from qmkit.serve import create_app, server  # The first says if the extra is missing.
    from qmkit.serve.gate import check_key

    key = os.environ.get("QM_API_KEY") if api_key is None else api_key
    check_key(key)
    if key and no_auth:
        raise InputError("there is an API key, and --no-auth; leave one out")
    reading.require(faq)
    with server.bind(host, port, guarded=bool(key) or no_auth) as listener:
        source = reading.read(faq) if faq else None
        matcher = Matcher.load(model, device=device, threads=threads)
        models = reading.models(matcher) if source else None
        index = reading.build(source, models, threshold=threshold) if source and models else None
        app = create_app(
            matcher,
            index,
            api_key=key,
            anonymous=no_auth,
            limits=limits,
            threshold=None if faq else threshold,
        )
        service, reloading = app.state.service, threading.Lock()
        announce(model, matcher, (index or service).threshold, f" {index.fitted}" if index else "")
        del source, index

        def reload() -> None:
            if not (faq and models):
                return
            with reloading:
                try:
                    earlier = service.index.content()
                    service.index = index = reading.build(
                        reading.read(faq), models, earlier=earlier, threshold=threshold
                    )
                except (QmError, OSError) as error:
                    log.error("the FAQ stays as it was: %s", error)
                else:
                    value = threshold_text(index.threshold)
                    log.info("now serving that FAQ, threshold %s %s", value, index.fitted)

        gc.freeze()  # A collection would walk over all that is loaded, in some request's time.
        server.run(app, listener, reload)


def main() -> None:
    """Run the command."""
    shell.run(serve)
