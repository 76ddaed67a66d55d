"""Figures over the nights, as SVG that takes its colours from the page, light or dark."""

import io
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from math import nan

import matplotlib
from markupsafe import Markup
from matplotlib import dates, ticker
from matplotlib.figure import Figure

from ttfuzz.harness.records.history.nights import Night
from ttfuzz.harness.reports.history.overview import Overview

# matplotlib takes only real colours, so these stand for the page's variables.
_TEXT, _GRID, _FIRST, _SECOND = "#010101", "#020202", "#030303", "#040404"
_COLOURS = {_TEXT: "--dim", _GRID: "--rule", _FIRST: "--ink", _SECOND: "--warm"}
_STYLE = {
    **dict.fromkeys(("text.color", "xtick.color", "ytick.color", "axes.edgecolor"), _TEXT),
    **dict.fromkeys(("axes.spines.top", "axes.spines.right", "legend.frameon"), False),
    "axes.grid": True,
    "axes.grid.axis": "y",
    "grid.color": _GRID,
    "font.size": 9,
    # Text stays text, and the same nights give the same file.
    "svg.fonttype": "none",
    "svg.hashsalt": "ttfuzz",
}
_KINDS = {"native": "blocks of the passes", "python": "lines of the front end"}
_MOST_DOTS = 45
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


def plots(overview: Overview) -> Iterator[tuple[str, str, Markup]]:
    """A title, the latest figure in words, and the plot."""
    nights = overview.nights
    shares = {
        words: [
            100 * n.coverage[k][0] / n.coverage[k][1] if k in n.coverage else nan for n in nights
        ]
        for k, words in _KINDS.items()
        if any(k in night.coverage for night in nights)
    }
    if shares:
        latest = next(night for night in reversed(nights) if night.coverage).coverage
        said = ", ".join(
            f"{a:,} of {b:,} {_KINDS[kind]}" for kind, (a, b) in sorted(latest.items())
        )
        yield "Compiler coverage", said, _plot(nights, shares, "{x:g}%")
    compared = [night.compared for night in nights]
    yield "Programs compared", f"{compared[-1]:,} last night", _plot(nights, {"": compared})
    counts = overview.open_counts
    yield "Open bugs", f"{counts[-1]:,} now", _plot(nights, {"": counts})


def _plot(
    nights: Sequence[Night], series: Mapping[str, Sequence[float]], label: str = "{x:,.0f}"
) -> Markup:
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(4.2, 2.4), layout="constrained")
        axes, times = figure.subplots(), dates.date2num([night.started for night in nights])  # type: ignore[no-untyped-call]
        for (name, values), colour in zip(series.items(), (_FIRST, _SECOND), strict=False):
            size = 4 if len(nights) <= _MOST_DOTS else 1
            axes.plot(times, values, "o-", color=colour, label=name, markersize=size, clip_on=False)
        if nights[-1].started - nights[0].started < timedelta(minutes=1):
            axes.set_xlim(times[0] - 2, times[0] + 2)
        locator = dates.AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
        axes.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        axes.yaxis.set(major_locator=ticker.MaxNLocator(5, integer=True), major_formatter=label)
        axes.set_ylim(0, max(axes.get_ylim()[1] * 1.1, 1))
        if any(series):
            axes.legend(loc="lower right")
        figure.savefig(file := io.StringIO(), format="svg", transparent=True, metadata=_NO_METADATA)
    svg = "<svg" + file.getvalue().partition("<svg")[2]
    for colour, variable in _COLOURS.items():
        svg = svg.replace(colour, f"var({variable})")
    return Markup(svg)
