"""A picture of the edges' posteriors. It needs matplotlib, the `plot` extra."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hedge.compiler.jit import Floats
from hedge.plots import axes, shortened

_FAINTEST = 0.005
_LONGEST_NAME = 24


def plot_edges(chances: Floats, names: Sequence[str], order: Sequence[int], ax: Any = None) -> Any:
    """Draw the columns on a circle, in `order`, with each edge as dark as it is probable."""
    ax, names = axes(ax, (8, 7)), [shortened(name, _LONGEST_NAME) for name in names]
    from matplotlib import colormaps
    from matplotlib.collections import LineCollection
    from matplotlib.colors import ListedColormap

    angles = np.pi / 2 - 2 * np.pi * np.argsort(order) / len(order)
    places = np.exp(1j * angles)
    u, v = np.nonzero(np.triu(chances) >= _FAINTEST)
    u, v = np.stack([u, v])[:, np.argsort(chances[u, v])]
    shades = ListedColormap(colormaps["Blues"](np.linspace(0.08, 1, 64)))
    edges = LineCollection(list(_arcs(places[u], places[v])), cmap=shades, array=chances[u, v])
    edges.set(clim=(0, 1), linewidth=1.6 if len(order) < 40 else 1.0)
    ax.add_collection(edges)
    size = min(10.0, 700 / len(order))
    ax.scatter(places.real, places.imag, s=size**2 / 3, color="0.2", zorder=3)
    for name, place, angle in zip(names, 1.04 * places, np.degrees(angles), strict=True):
        left = place.real < -1e-9
        ax.text(
            place.real,
            place.imag,
            name,
            rotation=angle + 180 * left,
            rotation_mode="anchor",
            ha="right" if left else "left",
            va="center",
            fontsize=size,
            parse_math=False,
        )
    reach = 1.12 + 0.0036 * size * max(map(len, names))
    ax.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
    ax.set_axis_off()
    ax.figure.colorbar(edges, ax=ax, shrink=0.5, label="posterior probability of the edge")
    return ax


def _arcs(starts: Any, ends: Any) -> Floats:
    """Return curves that bend to the centre, so that chords between near columns stay apart."""
    t, middles = np.linspace(0, 1, 30)[:, None], (starts + ends) / 2
    bends = middles * np.maximum(0, 1 - 0.9 * abs(ends - starts) ** 0.8)
    curves = ((1 - t) ** 2 * starts + 2 * t * (1 - t) * bends + t**2 * ends).T
    return np.stack([curves.real, curves.imag], axis=-1)
