"""Generated streams, and tables as streams."""

from typing import Any

import numpy as np

from hedge.classes.cells import canonical
from hedge.compiler.files import FilePath
from hedge.compiler.jit import Flags, Floats, Ints
from hedge.tables import read_table


def planted(d: int, rounds: int, noise: float, seed: int = 0) -> tuple[Ints, Flags]:
    """Return fair bits, labelled by `x2 and x(d/2+1) and x(d-1)` and flipped at rate `noise`."""
    rng = np.random.default_rng(seed)
    X = rng.integers(2, size=(rounds, d))
    flips = rng.random(rounds) < noise
    return X, X[:, [1, d // 2, d - 2]].all(axis=1) != flips


def labelled(path: FilePath, *, shuffle: bool = True) -> tuple[dict[str, list[Any]], Flags]:
    """Return a table less its last column, and whether that has its commonest label."""
    *features, (_, labels) = read_table(path).items()
    order = np.random.default_rng(0).permutation(len(labels)) if shuffle else range(len(labels))
    commonest = max(sorted(set(labels)), key=labels.count)
    X = {name: [cells[row] for row in order] for name, cells in features}
    return X, np.array([canonical(labels[row]) == canonical(commonest) for row in order])


def coded(X: dict[str, list[Any]]) -> tuple[Ints, list[int]]:
    """Return a table as integer codes, `?` being a value like any other, and the arities."""
    codes = np.stack([np.unique(cells, return_inverse=True)[1] for cells in X.values()], axis=1)
    return codes, (codes.max(axis=0) + 1).tolist()


def planted_dnf(d: int, rounds: int, noise: float, seed: int = 0) -> tuple[Ints, Flags]:
    """Return fair bits, labelled by `x1 x2 or x3 (not x4) or x5 x6` and flipped at rate `noise`."""
    rng = np.random.default_rng(seed)
    X = rng.integers(2, size=(rounds, d))
    truth = (X[:, :6] == [1, 1, 1, 0, 1, 1]).reshape(-1, 3, 2).all(axis=2).any(axis=1)
    return X, truth != (rng.random(rounds) < noise)


def bernoulli_losses(n_items: int, rounds: int, size: float = 1.0, seed: int = 0) -> Floats:
    """Return losses of `size`, which each item suffers with its own uniformly drawn chance."""
    rng = np.random.default_rng(seed)
    return np.where(rng.random((rounds, n_items)) < rng.random(n_items), float(size), 0.0)


def coded_table(path: FilePath) -> tuple[list[int], Ints, Flags]:
    """Return a shuffled table's arities, integer codes and labels."""
    X, y = labelled(path)
    codes, arities = coded(X)
    return arities, codes, y


def grouped(
    d: int, rounds: int, width: int, step: int, density: float, seed: int = 0
) -> tuple[Ints, Flags]:
    """Return rows that are 0 outside one group of `width` columns; one starts at every `step`.

    Inside it, each bit is 1 with chance `density`. The columns are shuffled. The label is a
    monotone clause that makes about half of the rows true, flipped at rate 0.1.
    """
    rng = np.random.default_rng(seed)
    X, first = np.zeros((rounds, d), np.int64), rng.choice(range(0, d - width + 1, step), rounds)
    bits = rng.random((rounds, width)) < density
    np.put_along_axis(X, first[:, None] + np.arange(width), bits, axis=1)
    truth = X @ (rng.random(d) < 0.7 / (width * density)) > 0
    return X[:, rng.permutation(d)], truth != (rng.random(rounds) < 0.1)
