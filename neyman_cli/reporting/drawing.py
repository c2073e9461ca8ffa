"""Charts as pictures. This is the only module that imports matplotlib."""

import io
import textwrap
import threading
import warnings
from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import style, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure, SubFigure

from neyman_cli.core.arrays import Floats, Ints, largest
from neyman_cli.core.progress import announce
from neyman_cli.core.text import one_line
from neyman_cli.reporting.chart import Bars, Chart, Curves, Intervals, Shares

# Okabe and Ito's colours, which colour-blind readers can tell apart. Markers and dashes differ too.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
MARKERS = "os^DvPX"
GREY, DASHES = "#444444", ("--", ":", "-.")
VERDICTS = {"": (COLOURS[0], "o"), "better": (COLOURS[0], "D"), "worse": (COLOURS[1], "s"), "unclear": ("#8a8a8a", "o")}
STYLE = {
    "text.parse_math": False,  # or a label with two dollar signs would be a formula
    "svg.fonttype": "none",  # the viewer's fonts then supply any script
    "svg.hashsalt": "neyman",
    "pdf.fonttype": 42,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "savefig.dpi": 200,
}
UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}
WIDTH, TEXT_HEIGHT = 5.6, 0.17  # inches; narrow, so that the text can still be read on a phone
MAX_ROWS, MAX_LINES = 50, 18
MAX_MARKED, MAX_WRITTEN_SHARES = 15, 10

# Styles and warning filters belong to the whole process: two threads would restore each other's.
_GLOBAL_SETTINGS = threading.Lock()


def draw(charts: Sequence[Chart], form: str) -> bytes:
    """One picture in the format "svg", "png" or "pdf", with the charts below each other."""
    content = io.BytesIO()
    with (
        _GLOBAL_SETTINGS,
        style.context(["default", STYLE]),
        warnings.catch_warnings(record=True, action="always") as caught,
    ):
        figure = Figure(figsize=(WIDTH, 1), layout="constrained")
        grid = figure.add_gridspec(len(charts), 1)
        panels = [figure.add_subfigure(grid[index]) for index in range(len(charts))]
        heights = [_fill(panel, chart) for panel, chart in zip(panels, charts, strict=True)]
        grid.set_height_ratios(heights)
        figure.set_figheight(sum(heights))
        figure.savefig(content, format=form, metadata=UNDATED[form])
    if form != "svg" and any("Glyph" in str(warning.message) for warning in caught):
        announce("Note: The plot's font lacks some letters of the labels. They show in .svg and .html.")
    return content.getvalue()


def _fill(panel: SubFigure, chart: Chart) -> float:
    """Draw the chart, and return the height that it needs."""
    axes = panel.subplots()
    painter: Any = {Curves: _curves, Intervals: _intervals, Bars: _bars, Shares: _shares}[type(chart)]
    height, omission = painter(axes, chart)
    title, x_label = _wrap(chart.title, 44, 4), _wrap(chart.x_label, 34, 3)
    caption = _wrap(f"{chart.caption} {omission}", 78, 5)
    panel.suptitle(title, x=0.01, ha="left", size=11.5, weight="bold")
    panel.supxlabel(caption, x=0.01, ha="left", size=8.5, color=GREY)
    axes.set_xlabel(x_label)
    return height + 0.6 + TEXT_HEIGHT * sum(text.count("\n") + 1.1 for text in (title, x_label, caption))


def _curves(axes: Axes, chart: Curves) -> tuple[float, str]:
    lines = sorted(chart.lines, key=lambda line: not line.yardstick)[:MAX_LINES]
    colours, markers, dashes = cycle(COLOURS), cycle(MARKERS), cycle(DASHES)
    for line in lines:
        look: dict[str, Any] = (
            {"color": GREY, "linestyle": next(dashes), "linewidth": 1.2, "zorder": 3}
            if line.yardstick
            else {"color": next(colours), "marker": next(markers), "markersize": 4.5}
        )
        if not line.yardstick and len(line.x) > MAX_MARKED:
            look["markevery"] = (len(axes.lines) % 5 * len(line.x) // 40, len(line.x) // 8)
        axes.plot(_numbers(line.x), _numbers(line.y), **look)
        if line.low:
            axes.fill_between(line.x, _numbers(line.low), _numbers(line.high), color=look["color"], alpha=0.18, lw=0)
    y_label = _wrap(chart.y_label, 28, 2)
    axes.set(ylabel=y_label, ylim=chart.y_range)
    axes.grid(axis="y")
    _scale(axes.yaxis, chart.percent)
    _scale(axes.xaxis, whole=True)
    legend = _legend(axes, [line.label for line in lines]) if len(lines) > 1 else 0
    return 2.5 + legend, f"Only the first {MAX_LINES} lines are shown." * (len(chart.lines) > MAX_LINES)


def _intervals(axes: Axes, chart: Intervals) -> tuple[float, str]:
    value, low, high = _numbers([point[1:4] for point in chart.points]).T
    kept = largest(np.abs(value), MAX_ROWS)
    for position, dash in zip(chart.marks.values(), DASHES, strict=False):
        axes.axvline(position, color=GREY, linestyle=dash, linewidth=1.2)
    legend = _legend(axes, list(chart.marks)) if len(chart.marks) > 1 else 0.0
    verdicts = np.array([point.verdict for point in chart.points])[kept]
    for verdict, (colour, marker) in VERDICTS.items():
        rows = np.flatnonzero(verdicts == verdict)
        axes.hlines(rows, low[kept[rows]], high[kept[rows]], color=colour, linewidth=2)
        axes.scatter(value[kept[rows]], rows, color=colour, marker=marker, s=28, zorder=3, label=verdict or None)
    if any(verdicts):
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, fontsize=9, handletextpad=0, columnspacing=1)
        legend = 0.3
    axes.grid()
    _scale(axes.xaxis, chart.percent)
    height, omission = _name_rows(axes, [point.label for point in chart.points], kept)
    return height + legend, omission


def _bars(axes: Axes, chart: Bars) -> tuple[float, str]:
    value = _numbers([point.value for point in chart.points])
    kept = largest(value, MAX_ROWS)
    axes.bar_label(axes.barh(np.arange(len(kept)), value[kept], 0.6, color=COLOURS[0]), fmt="{:.1%}", padding=3, size=9)
    axes.margins(x=0.18)
    _scale(axes.xaxis, chart.percent)
    return _name_rows(axes, [point.label for point in chart.points], kept)


def _shares(axes: Axes, chart: Shares) -> tuple[float, str]:
    shares = _numbers(chart.shares)
    kept = largest(np.nansum(shares, axis=1), MAX_ROWS)
    shares = shares[kept]
    image = axes.imshow(shares, cmap="Blues", vmin=0, aspect="auto", interpolation="none")
    if len(chart.times) <= MAX_WRITTEN_SHARES:
        for (row, column), share in np.ndenumerate(shares):
            colour = "white" if share > 0.6 * np.nanmax(shares) else "black"
            axes.text(
                column, row, "" if np.isnan(share) else f"{share:.0%}", ha="center", va="center", size=8, color=colour
            )
    else:
        height = min(5 / len(kept), 1)
        _scale(
            axes.figure.colorbar(image, cax=axes.inset_axes((1.03, 1 - height, 0.04, height))).ax.yaxis, percent=True
        )
    times = [_wrap(time, 10, 2) for time in chart.times]
    room = 34 // (2 + max(len(line) for time in times for line in time.splitlines() or [""]))
    ticks = range(0, len(times), -(-len(times) // room))
    axes.set_xticks(ticks, [times[tick] for tick in ticks], size=9)
    return _name_rows(axes, chart.arms, kept)


def _name_rows(axes: Axes, labels: list[str], kept: Ints) -> tuple[float, str]:
    names = [_wrap(labels[row], 24, 3) for row in kept]
    axes.set_yticks(range(len(kept)), names, size=9.5)
    axes.set_ylim(len(kept) - 0.5, -0.5)
    each = 0.09 + TEXT_HEIGHT * (1 + max(name.count("\n") for name in names))
    return max(each * len(kept), 0.9), f"The {len(kept)} largest of {len(labels):,} are shown." * (
        len(kept) < len(labels)
    )


def _legend(axes: Axes, labels: list[str]) -> float:
    """Name the axes' lines above them, and return the height that this takes."""
    names = [_wrap(label, 50, 2) for label in labels]
    columns = max(min(44 // (max(map(len, names)) + 4), 3), 1)
    legend = axes.legend(
        axes.lines, ["."] * len(names), loc="lower right", bbox_to_anchor=(1, 1), ncols=columns, fontsize=9
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)  # given at once, a name that starts with an underscore would be left out
    return 0.1 + 1.15 * TEXT_HEIGHT * sum(name.count("\n") + 1 for name in names) / columns


def _scale(axis: Axis, percent: bool = False, whole: bool = False) -> None:
    axis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10], integer=whole))
    low, high = axis.get_view_interval()
    if percent:
        axis.set_major_formatter(lambda share, _: f"{100 * share:zg}%")
    elif high - low >= 1000 and max(-low, high) < 1e7:
        axis.set_major_formatter("{x:z,.0f}")


def _numbers(values: Any) -> Floats:
    return np.array(values, dtype=float)


def _wrap(text: str, width: int, most: int) -> str:
    """Past `most` lines the middle gives way, since long labels often differ only at their end."""
    lines = textwrap.wrap(one_line(text), width)
    if len(lines) > most:
        lines = [*lines[: most - 1], "\N{HORIZONTAL ELLIPSIS}" + one_line(text)[1 - width :]]
    return "\n".join(lines)
