"""The report's plots."""

from collections.abc import Callable
from typing import Any

from hedge.benchmarks.rows import Row, grouped, ratios_by_peer
from hedge.plots import figure_class

_PEERS = ("baseline", "cudd", "d4solver", "graphillion", "klay", "pyganak", "pysdd", "river")


def _axes(height: float = 4.0) -> Any:
    axes = figure_class()(figsize=(7.5, height), layout="constrained").subplots()
    axes.grid(alpha=0.25)
    axes.set_axisbelow(True)
    return axes


def _finished(rows: list[Row]) -> list[Row]:
    return [row for row in rows if row["status"] == "ok"]


def _curves(rows: list[Row], x: str, title: str) -> Any:
    axes = _axes()
    for engine, own in grouped(_finished(rows), "contender").items():
        points = sorted((row[x], 1e6 * row["seconds_per_round"]) for row in own)
        axes.plot(*zip(*points, strict=True), "--" if engine == "auto" else "o-", label=engine)
    axes.set(yscale="log", ylabel="microseconds a round", title=title)
    if axes.lines:
        axes.legend()
    return axes


def cost_against_d(rows: list[Row]) -> Any:
    """Return the figure of each engine's cost as the class grows."""
    own = [row for row in rows if row.get("sweep") == "d" and row["contender"] != "diagram"]
    axes = _curves(own, "d", "Exact Hedge over 3^d monomials; a line ends where it stops fitting")
    axes.set(xscale="log", xlabel="features, d")
    ticks = [d for d in sorted({row["d"] for row in own}) if d != 13]
    axes.set_xticks(ticks, map(str, ticks))
    axes.set_xticks([], minor=True)
    return axes.figure


def cost_against_rounds(rows: list[Row]) -> Any:
    """Return the figure of each engine's cost as the stream grows."""
    axes = _curves([row for row in rows if row.get("sweep") == "T"], "T", "Monomials, d = 10")
    axes.set(xscale="log", xlabel="rounds in the stream, T")
    return axes.figure


def regret_against_bound(rows: list[Row]) -> Any:
    """Return the figure of the regret and its bound on each table."""
    own = [row for row in _finished(rows) if "bound" in row["facts"]]
    axes = _axes(1.2 + 0.25 * len(own))
    for fact, colour in (("bound", "lightgrey"), ("regret", "C0")):
        axes.barh(
            [r["case"] for r in own], [r["facts"][fact] for r in own], color=colour, label=fact
        )
    axes.set(xlabel="mistakes above the best rule's", title="Regret, and the bound on its mean")
    axes.invert_yaxis()
    axes.legend()
    return axes.figure


def ratios_to_peers(rows: list[Row]) -> Any:
    """Return the figure of every ratio to an outside tool."""
    lines = {
        f"{peer} ({name})": ratios
        for name, own in grouped(rows, "suite").items()
        for peer, (ratios, _) in ratios_by_peer(own).items()
        if peer.lower() in _PEERS
    }
    axes = _axes(1.2 + 0.3 * len(lines))
    for label, ratios in lines.items():
        axes.plot(ratios, [label] * len(ratios), "o", alpha=0.6)
    if lines:
        axes.axvline(1, color="black")
    axes.set(xscale="log", xlabel="their time / ours, case by case; left of the line we lose")
    return axes.figure


def reach(rows: list[Row]) -> Any:
    """Return the figure of how far each stream was played."""
    own = _finished(rows)
    axes = _axes(1.2 + 0.22 * len(own))
    shares = [100 * row["rounds"] / row["facts"]["of"] for row in own]
    colours = ["C0" if share == 100 else "C1" for share in shares]
    bars = axes.barh([row["case"] for row in own], shares, color=colours)
    axes.bar_label(bars, [f" {row['seconds']:.2g} s" for row in own], fontsize=8)
    axes.set(xlabel="% of the stream played within the budget", xlim=(0, 115))
    axes.tick_params(labelsize=8)
    axes.invert_yaxis()
    return axes.figure


def times_figure(rows: list[Row]) -> Any:
    """Return the figure of one case's contenders."""
    own, axes = _finished(rows), _axes(2.5)
    axes.barh([row["contender"] for row in own], [1e6 * row["seconds_per_round"] for row in own])
    axes.set(xscale="log" if own else "linear", xlabel="microseconds a round")
    return axes.figure


FIGURES: dict[str, tuple[str, Callable[[list[Row]], Any]]] = {
    "cost-against-d": ("explicit", cost_against_d),
    "cost-against-rounds": ("explicit", cost_against_rounds),
    "ratios-to-peers": ("", ratios_to_peers),
    "regret": ("tables", regret_against_bound),
    "reach": ("reach", reach),
}
"""By file name: the suite that a figure is drawn from, or none for all of them."""
