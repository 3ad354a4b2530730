"""The river and scikit-learn classifiers against the engine beneath them.

Each should take at most 3 times the engine, plus 50 microseconds a call. The engine is `Hedge`
over monomials of up to 4 comparisons, with one draw a round. The classifiers keep 25 exact draws,
and choose their own rules: on mushroom, clauses.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from hedge.benchmarks.case import Case, Contenders, Result, Settings
from hedge.benchmarks.streams import labelled, planted
from hedge.classes import Features, Monomials
from hedge.compiler.jit import Flags
from hedge.learner import Hedge

_Data = Callable[[], tuple[Any, Flags]]


def cases(settings: Settings) -> Iterator[Case]:
    """Yield the suite's cases."""
    rounds = 500 if settings.quick else 10_000
    streams: dict[str, _Data] = {"planted, d=20": partial(planted, 20, rounds, 0.05)}
    if not settings.quick:
        streams["planted, d=100"] = partial(planted, 100, rounds, 0.05)
        streams["numeric, d=30, noise 0.2"] = partial(_numeric, 30, rounds, 0.2)
        for path in settings.files("tables/mushroom.csv"):
            streams[path.stem] = partial(_table, path)
    for name, data in streams.items():
        for way in ("river", "partial_fit", "fit"):
            yield Case(f"{way}, {name}", partial(_race, way, data))


def _numeric(d: int, rounds: int, noise: float) -> tuple[Any, Flags]:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rounds, d))
    return X, ((X[:, 0] > 0) & (X[:, 1] > -0.6)) != (rng.random(rounds) < noise)


def _table(path: Path) -> tuple[Any, Flags]:
    X, y = labelled(path)
    return np.array(list(X.values()), object).T, y


def _race(way: str, data: _Data) -> Contenders:
    X, y = data()
    with suppress(ImportError):  # Importing takes over a second, which is no round's cost.
        import_module(f"hedge.estimators.{'river' if way == 'river' else 'sklearn'}")
    ours = {"river": _river, "partial_fit": _partial_fit, "fit": _fit}[way]
    names = [f"x{i + 1}" for i in range(X.shape[1])]
    rows = [dict(zip(names, row, strict=True)) for row in X.tolist()] if way == "river" else X

    def engine() -> Result:
        features = Features.infer(X if way == "fit" else X[:200])
        learner = Hedge(Monomials(features, max_literals=4, prior="short"), seed=0)
        if way == "fit":
            return _result(learner.play(X, y).losses.sum(), len(y))
        mistakes = 0
        for x, label in zip(rows, y.tolist(), strict=True):
            mistakes += learner.sample()(x) != label
            learner.update(x, label)
        return _result(mistakes, len(y))

    return {"HedgeClassifier": partial(ours, rows, y), "Hedge": engine}


def _river(rows: Any, y: Flags) -> Result:
    from hedge.estimators.river import HedgeClassifier

    model, mistakes = HedgeClassifier(seed=0), 0
    for x, label in zip(rows, y.tolist(), strict=True):
        mistakes += model.predict_one(x) != label
        model.learn_one(x, label)
    return _result(mistakes, len(y))


def _partial_fit(X: Any, y: Flags) -> Result:
    from hedge.estimators.sklearn import HedgeClassifier

    model, mistakes = HedgeClassifier(random_state=0).partial_fit(X[:1], y[:1], [False, True]), 0
    for t in range(1, len(y)):
        mistakes += model.predict(X[t : t + 1])[0] != y[t]
        model.partial_fit(X[t : t + 1], y[t : t + 1])
    return _result(mistakes, len(y))


def _fit(X: Any, y: Flags) -> Result:
    from hedge.estimators.sklearn import HedgeClassifier

    return _result((HedgeClassifier(random_state=0).fit(X, y).predict(X) != y).sum(), len(y))


def _result(mistakes: Any, rounds: int) -> Result:
    return Result(rounds=rounds, facts={"mistakes": int(mistakes)})
