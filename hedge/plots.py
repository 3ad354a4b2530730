"""Plots of regret, sizes and posteriors. They need matplotlib, the `plot` extra."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from hedge.classes.rules import Clauses, Monomials
from hedge.compiler.files import FilePath
from hedge.compiler.jit import Floats
from hedge.compiler.space import whole_number

_HEADROOM = 4  # A bound more than this many times the largest regret would flatten the curves.


class Played(Protocol):
    """What a plot needs of a trace."""

    @property
    def bound(self) -> float:
        """A bound on the final regret."""

    def regret_curve(self) -> Floats:
        """Return the regret up to each round."""


def plot_regret(traces: Mapping[str, Played], ax: Any = None) -> Any:
    """Draw each trace's regret, and its bound as a dashed line; return the axes.

    Where a bound is far above the curves, the axis turns logarithmic above them.
    """
    ax = axes(ax)
    lines, labels, largest, highest = [], [], 0.0, 0.0
    for name, trace in traces.items():
        curve, bound, promise = np.append(0.0, trace.regret_curve()), trace.bound, "no bound"
        lines += ax.plot(curve, linewidth=1.2)
        largest = max(largest, abs(curve).max())
        if np.isfinite(bound):
            ax.axhline(bound, color=lines[-1].get_color(), linestyle="--", linewidth=1)
            promise, highest = f"bound {bound:,.5g}", max(highest, bound)
        labels.append(f"{name}: {curve[-1]:,.5g}, {promise}")
    ax.set(xlabel="round", ylabel="loss above the best in hindsight")
    ax.margins(x=0)
    if highest > _HEADROOM * largest > 0:
        _squeeze_above(ax, largest, highest)
    legend = ax.legend(
        lines,
        labels,
        title="final regret, and its bound (dashed)",
        loc="upper center",
        bbox_to_anchor=(0.5, -0.12),
        ncols=2,
        frameon=False,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return ax


def _squeeze_above(ax: Any, largest: float, highest: float) -> None:
    """Keep the axis linear up to `largest`, and make the rest logarithmic and shaded."""
    from matplotlib.ticker import MaxNLocator

    lowest = min(0.0, ax.dataLim.ymin)
    ticks = MaxNLocator(5).tick_values(lowest, largest)
    knee = ticks[-1]
    decades = np.log10(highest / knee)
    ax.set_yscale("symlog", linthresh=knee, linscale=2 * max(decades, 1.0))
    powers = np.arange(np.ceil(np.log10(2 * knee)), np.log10(2 * highest), 1 + decades // 4)
    ax.set_yticks([*ticks, *10**powers], [f"{tick:,g}" for tick in (*ticks, *10**powers)])
    ax.axhspan(knee, 2 * highest, color="0.94", zorder=0)
    ax.set_ylim(lowest - knee / 30, 2 * highest)
    ax.set_ylabel(f"{ax.get_ylabel()} (logarithmic where shaded)")


def plot_size(trace: Any, ax: Any = None) -> Any:
    """Draw the nodes of the engine that drew each round of a trace; return the axes.

    Sizes are read between batches of rounds. The lazy engine's tree shrinks when it starts afresh.
    """
    if not hasattr(trace, "sizes"):
        raise TypeError(f"{trace!r} has no sizes; pass the trace of a learner over a class.")
    ax, rounds = axes(ax), np.arange(1, len(trace.sizes) + 1)
    ax.step(rounds, trace.sizes, where="pre", linewidth=1.2)
    ax.set(xlabel="round", ylabel="nodes", ylim=(0, None))
    ax.yaxis.set_major_formatter("{x:,.0f}")
    ax.margins(x=0)
    return ax


def plot_posteriors(
    learner: Any, ax: Any = None, *, top: int = 20, draws: int | None = None, given: Any = None
) -> Any:
    """Draw the probabilities of a learner's or a circuit's likeliest literals; return the axes.

    A literal is a test in a rule, or an item or an edge in a decision.

    Parameters
    ----------
    draws
        Show shares among so many exact draws: for when exact marginals do not fit the budget.
    """
    cls, top = learner.cls, whole_number("top", top, 1)
    chances = learner.literal_chances(draws, given=given)
    present = np.delete(np.arange(len(chances)), cls.space.start[:-1])
    shown = present[np.argsort(-chances[present], kind="stable")[:top]]
    shown = shown[: max(1, np.count_nonzero(chances[shown]))]
    ax = axes(ax, (7, 1.4 + 0.25 * len(shown)))
    names = [shortened(_in_words(cls, literal), 45) for literal in shown]
    bars = ax.barh(np.arange(len(shown)), chances[shown], height=0.7)
    ax.bar_label(bars, fmt="{:.3f}", padding=3, fontsize=8)
    ax.set_yticks(np.arange(len(shown)), names, parse_math=False)
    what = "posterior probability" if draws is None else f"share of {draws:,} exact draws"
    which = f" (the top {len(shown)} of {len(present):,})" * (len(shown) < len(present))
    ax.set(xlim=(0, 1.1), ylim=(len(shown) - 0.4, -0.6), xlabel=what + which)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _in_words(cls: Any, literal: int) -> str:
    index = cls.space.owner[literal]
    variable = cls.variables[index]
    value = variable.domain[literal - cls.space.start[index]]
    if isinstance(cls, Monomials | Clauses):
        return str(cls.rule({variable.name: value}))
    return str(variable.name if tuple(variable.domain) == (0, 1) else f"{variable.name}: {value}")


def shortened(text: str, longest: int) -> str:
    """Return users' text on one line, and cut to a length."""
    text = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def axes(ax: Any, size: tuple[float, float] | None = None) -> Any:
    """Return `ax`, or those of a new figure."""
    if ax is not None:
        return ax
    figure_class()
    from matplotlib import pyplot

    return pyplot.subplots(figsize=size, layout="constrained")[1]


def check_plot_file(path: FilePath) -> None:
    """Raise if `save_picture` is sure to fail, so that a long run need not come first."""
    formats = figure_class()().canvas.get_supported_filetypes()
    if Path(path).suffix[1:].lower() not in formats:
        raise ValueError(f"{path}: a plot's name must end in a format, such as .png, .svg or .pdf.")
    if not Path(path).parent.is_dir():
        raise ValueError(f"{path}: there is no folder {Path(path).parent}.")


def save_picture(
    draw: Callable[[Any], Any], path: FilePath, title: str, size: tuple[float, float] = (8, 5.5)
) -> None:
    """Write what `draw` puts on some axes to a file, whose name gives the format."""
    check_plot_file(path)
    figure = figure_class()(figsize=size, layout="constrained")
    draw(figure.subplots()).set_title(title, parse_math=False)
    figure.savefig(path, dpi=120)


def figure_class() -> Any:
    """Return matplotlib's Figure, or raise an error that names the extra to install."""
    try:
        from matplotlib.figure import Figure
    except ImportError as error:
        raise ImportError("Plots need matplotlib: install the `plot` extra.") from error
    return Figure
