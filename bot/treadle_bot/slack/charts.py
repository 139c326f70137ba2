"""Draws a chart as a picture."""

from io import BytesIO
from typing import assert_never

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from treadle_bot.views.parts import Chart, Series

# Told apart by shape as well, for those who cannot tell the colours.
_GOOD, _BAD, _PLAIN, _FAINT = "#0072b2", "#d55e00", "#555555", "#e3e3e3"
_MOST_NAMES = 10
_WIDEST_LINEAR_SPAN = 30


def as_png(chart: Chart) -> bytes:
    figure = Figure(figsize=(7.2, 4), dpi=150, layout="constrained")
    axes = figure.subplots()
    for series in (series for series in chart.series if series.points):
        _draw(axes, series)
    # Two dollar signs would otherwise start a formula.
    axes.set_title(chart.title, loc="left", fontweight="bold", parse_math=False)
    axes.set(xlabel=chart.x_label, ylabel=chart.y_label, axisbelow=True)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if names := chart.x_names:
        every = -(-len(names) // _MOST_NAMES)
        axes.set_xticks(range(0, len(names), every), names[::every])
    axes.ticklabel_format(axis="y", useOffset=False)
    values = [y for series in chart.series if series.style != "bands" for _, y in series.points]
    if 0 < _WIDEST_LINEAR_SPAN * min(values) < max(values) and all(
        one.style != "bars" for one in chart.series
    ):
        axes.set_yscale("log")
    axes.grid(axis="y", color=_FAINT)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=5, frameon=False, columnspacing=1.2)
    figure.savefig(picture := BytesIO(), format="png")
    return picture.getvalue()


def _draw(axes: Axes, series: Series) -> None:
    (xs, ys), label = zip(*series.points, strict=True), series.label
    match series.style:
        case "steps":
            axes.step(xs, ys, where="post", color=_GOOD, alpha=0.5, linewidth=2, label=label)
            axes.margins(y=0.12)
        case "dots":
            axes.plot(xs, ys, "o", color=_GOOD, markersize=8, label=label)
        case "crosses":
            axes.plot(xs, ys, "X", color=_BAD, markersize=8, label=label)
        case "bands":
            for x in xs:
                axes.axvspan(x - 0.15, x + 0.15, color=_BAD, alpha=0.18, lw=0, label=label)
                label = ""
        case "level":
            axes.axhline(ys[0], color=_PLAIN, linestyle="--", linewidth=1, label=label)
        case "bars":
            axes.bar(xs, ys, color=_GOOD, label=label)
        case _:
            assert_never(series.style)
