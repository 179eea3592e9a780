"""The two charts of the HTML page, as SVG."""

import io
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime

import matplotlib
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from nodecpu_cli.plugin.why.explanation import ReplicaFigures
from nodecpu_core.grouping import grouped
from nodecpu_core.window import Window

_MOST_NAMED_PODS = 10
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


def draw(replicas: Sequence[ReplicaFigures], windows: Iterable[Window]) -> dict[str, str]:
    """Each chart that has data, by its title. Many pods share their class's colour."""
    by_pod = len(replicas) <= _MOST_NAMED_PODS
    series = grouped(replicas, lambda each: f"{each.name} " * by_pod + f"({each.cpu_class or 'class unknown'})")
    history = grouped((each for each in windows if each.count and not each.unit_unknown), lambda window: window.pod)
    with matplotlib.rc_context({"svg.fonttype": "none", "text.parse_math": False}):
        charts = {
            "Processing time over time": _over_time(series, history),
            "Processing time against node speed": _against_speed(series),
        }
        return {title: _svg(axes) for title, axes in charts.items() if axes.has_data()}


def _axes() -> Axes:
    axes = Figure(figsize=(10, 3.4), layout="constrained").add_subplot()
    axes.set_ylabel("Mean time for one message")
    axes.yaxis.set_major_formatter(EngFormatter(unit="s"))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)
    return axes


def _over_time(series: Mapping[str, Sequence[ReplicaFigures]], history: Mapping[str, Sequence[Window]]) -> Axes:
    axes, epoch = _axes(), date2num(datetime.fromtimestamp(0, UTC))  # type: ignore[no-untyped-call]
    for number, (label, replicas) in enumerate(series.items()):
        days, means = [], []
        for windows in filter(None, (history.get(replica.name) for replica in replicas)):
            # One line for all of a series' pods, with gaps between them, draws far faster than one each.
            days += [epoch + window.time / 86_400 for window in windows] + [float("nan")]
            means += [window.sum_seconds / window.count for window in windows] + [float("nan")]
        if days:
            axes.plot(days, means, color=f"C{number}", label=label, linewidth=1.3, alpha=0.85)
    locator = AutoDateLocator(tz=UTC)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, tz=UTC))  # type: ignore[no-untyped-call]
    axes.set_xlabel("Time (UTC)")
    return axes


def _against_speed(series: Mapping[str, Sequence[ReplicaFigures]]) -> Axes:
    axes = _axes()
    for number, (label, replicas) in enumerate(series.items()):
        if points := [
            (each.node_speed, each.mean_seconds) for each in replicas if each.node_speed and each.mean_seconds
        ]:
            speeds, means = zip(*points, strict=True)
            axes.scatter(speeds, means, color=f"C{number}", label=label, s=60, alpha=0.7)
    axes.margins(0.1)
    axes.set_xlabel("Its node's speed score (higher is faster)")
    return axes


def _svg(axes: Axes) -> str:
    axes.set_ylim(0, axes.dataLim.ymax * 1.1 or None)
    axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False)
    text = io.StringIO()
    axes.figure.savefig(text, format="svg", metadata=_NO_METADATA)  # type: ignore[union-attr]
    return text.getvalue()[text.getvalue().index("<svg") :]
