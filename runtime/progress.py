"""Showing how far a long step has come."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

Advance = Callable[[int], None]
"""Counts what has just been done."""
Progress = Callable[[int, str], AbstractContextManager[Advance]]
"""Takes the size and the title of a step."""


def no_progress(total: int, title: str) -> AbstractContextManager[Advance]:
    """Show nothing."""
    return nullcontext(lambda _: None)


@contextmanager
def progress_bar(total: int, title: str, *, hidden: bool = False) -> Iterator[Advance]:
    """Show a bar, if standard error is a terminal."""
    if hidden or not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich import console, progress

    columns = *progress.Progress.get_default_columns(), progress.MofNCompleteColumn()
    screen = console.Console(stderr=True)
    with progress.Progress(*columns, console=screen, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total)
        yield lambda done: bar.advance(task, done)
