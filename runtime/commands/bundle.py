"""``qm-bundle``: gather ``libqm``, its runtime and a model into one folder."""

from pathlib import Path
from typing import Annotated

import typer

from qmkit.commands import shell
from qmkit.commands.shell import log
from qmkit.libqm import bundle as bundling
from qmkit.libqm.installation import python_library
from qmkit.scoring.matcher import Matcher


def bundle(
    model: shell.ModelOption = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where to write.")
    ] = Path("qm-bundle"),
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier bundle.")] = False,
) -> None:
    """Make a folder from which C programs score, on a machine with no Python or network."""
    python_library()
    bundling.check_target(output, force=force)
    name = shell.choose_model(model)
    matcher = Matcher.load(name, device="cpu", threads=1, mapped=True)
    log.info("model: %s (%s)", name, matcher.manifest.source.name)
    sizes = bundling.bundle(matcher.folder, output, force=force)
    log.info(
        "wrote %s: %.0f MB, of which the model is %.0f MB; load it as %s",
        output,
        sum(sizes.values()) / 1e6,
        sizes["model"] / 1e6,
        output / "model",
    )


def main() -> None:
    """Run the command."""
    shell.run(bundle)
