"""Accuracy against speed."""

from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter


class Point(NamedTuple):
    """One runtime with one model."""

    model: str
    runtime: str
    speed: float
    accuracy: float


def draw(panels: dict[str, list[Point]], path: Path) -> None:
    """Write an SVG in which a line joins the runtimes of each model."""
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    all_axes = figure.subplots(1, len(panels), width_ratios=[len(p) + 4 for p in panels.values()])
    for axes, (title, points) in zip(all_axes, panels.items(), strict=True):
        for model, group in groupby(points, lambda point: point.model):
            _, _, speeds, accuracies = zip(*group, strict=True)
            axes.plot(speeds, accuracies, color="0.75", zorder=1)
            axes.annotate(model, (speeds[0], accuracies[0]), (6, -3), textcoords="offset points")
        runtimes = dict.fromkeys(point.runtime for point in points)
        for runtime, marker in zip(runtimes, "os", strict=True):
            own = [(point.speed, point.accuracy) for point in points if point.runtime == runtime]
            axes.scatter(*zip(*own, strict=True), marker=marker, label=runtime)
        speeds = [point.speed for point in points]
        axes.set(title=title, xlabel="Pairs per second", ylabel="Test accuracy", xscale="log")
        axes.set_xticks([250, 500, 1000, 2000, 4000, 8000])
        axes.set_xlim(min(speeds) / 1.2, max(speeds) * 2)
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.legend(loc="center right")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "qmkit"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
