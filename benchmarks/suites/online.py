"""The other learners and settings: against river, rates, windows, partial information, active."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from hedge.active import ActiveLearner
from hedge.advice import Forecaster
from hedge.benchmarks.case import Case, Contenders, Result, Settings
from hedge.benchmarks.streams import bernoulli_losses, planted
from hedge.classes import DecisionSet, Experts, Monomials, Paths, Solutions, Thresholds
from hedge.compiler.jit import Floats
from hedge.descent import ball
from hedge.graph_files import read_graph
from hedge.leader import ClassLeader
from hedge.learner import Hedge
from hedge.linear import OGD, Perceptron
from hedge.rates import Stepped
from hedge.tables import read_table

_RATE = 0.01  # Of both OGDs, whose steps must agree; our ball is too large to be met.


def cases(settings: Settings) -> Iterator[Case]:
    """Yield the suite's cases."""
    rounds = 2_000 if settings.quick else 100_000
    for name in ("Perceptron", "OGD"):
        for d in (10,) if settings.quick else (2, 10, 100):
            for way in ("play", "arrays one at a time", "dicts one at a time"):
                size = {"d": d, "T": rounds // 5}
                yield Case(
                    f"{name}, {way}, d={d}", partial(_linear, name, way, *size.values()), size
                )
    yield Case("alternating experts", partial(_alternating, rounds // 10), {"T": rounds // 10})
    for n in (10,) if settings.quick else (10, 100):
        size = {"d": n, "T": rounds // 5}
        yield Case(f"default rates, {n} experts", partial(_rates, *size.values()), size)
    for window in (8,) if settings.quick else (8, 64, 1000):
        length = rounds // 10
        yield Case(f"window of {window}", partial(_windowed, window, length), {"T": length})
    yield Case("thresholds", partial(_thresholds, 3 if settings.quick else 50, 200_000))
    for feedback, seconds in (("semi", 60), ("bandit", 300)):
        for path in settings.files("graphs/*.graphml"):
            if path.stem in ("Internetmci", "AttMpls"):
                prepare = partial(_routing, path, feedback, rounds)
                yield Case(f"{path.stem}, {feedback}", prepare, {"T": rounds}, seconds)
        long = 2_000 if settings.quick else 1_000_000
        yield Case(f"one best arm, {feedback}", partial(_arms, feedback, long), {"T": long}, 600)
    for path in settings.files("cnf/berkeleydb.dimacs"):
        yield Case(
            "berkeleydb, bandit", partial(_configuring, path, rounds // 5), {"T": rounds // 5}
        )
    for path in settings.files("graphs/electric_load_experts.csv"):
        for loss in ("squared", "absolute"):
            yield Case(f"electric load, {loss}", partial(_electric, path, loss))


def _linear(name: str, way: str, d: int, rounds: int) -> Contenders:
    """Race to predict and then learn each row; the answer is the number of right predictions."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rounds, d))
    y = X @ rng.normal(size=d) + 0.5 * rng.normal(size=rounds) > 0
    dicts, labels = [dict(enumerate(row)) for row in X.tolist()], y.tolist()
    rows = dicts if way.startswith("dicts") else list(X)

    def one_by_one(predict: Callable[[Any], Any], learn: Any, rows: list[Any]) -> Result:
        right = 0
        for row, label in zip(rows, labels, strict=True):
            right += predict(row) == label
            learn(row, label)
        return Result(int(right), rounds)

    def ours() -> Result:
        learner = Perceptron(d) if name == "Perceptron" else OGD(d, "log", ball(1e6), rate=_RATE)
        if way == "play":
            return Result(int(((learner.play(X, y).scores > 0) == y).sum()), rounds)
        return one_by_one(learner.predict, learner.update, rows)

    def theirs() -> Result:
        from river import linear_model, optim

        if name == "Perceptron":
            model = linear_model.Perceptron()
            model.intercept_lr = optim.schedulers.Constant(0.0)
        else:
            model = linear_model.LogisticRegression(optim.SGD(_RATE), intercept_lr=0.0)
        return one_by_one(model.predict_one, model.learn_one, dicts)

    return {"hedge": ours, "river": theirs}


def _alternating(rounds: int) -> Contenders:
    losses = np.vstack([[0.5, 0], np.tile([[0, 1], [1, 0]], (rounds // 2, 1))])

    def play(learner: Callable[[], Any]) -> Result:
        trace = learner().play(losses)
        bound = {"bound": trace.bound} if np.isfinite(trace.bound) else {}
        return Result(None, len(losses), trace.seconds[-1], {"regret": trace.regret, **bound})

    return {
        "hedge": partial(play, lambda: Hedge(Experts(2), seed=0)),
        "perturbed leader": partial(play, lambda: ClassLeader(Experts(2), True, 0)),
        "plain leader": partial(play, lambda: ClassLeader(Experts(2))),
    }


def _rates(n: int, rounds: int) -> Contenders:
    cls, losses = Experts(n), bernoulli_losses(n, rounds)

    def play(rate: Stepped | None) -> Result:
        trace = Hedge(cls, rate, 0).play(losses)
        facts = {"regret": trace.regret, "bound": trace.bound}
        return Result(trace.best[1], rounds, trace.seconds[-1], facts)

    return {
        "AdaHedge": partial(play, None),
        "AdaHedge, singly": lambda: _singly(Hedge(cls, seed=0), losses),
        "Stepped": partial(play, Stepped()),
    }


def _windowed(window: int, rounds: int) -> Contenders:
    cls, (X, y) = Monomials(20, prior="short"), planted(20, rounds, 0.05)
    return {
        "window": lambda: _singly(Hedge(cls, seed=0, window=window), X, y),
        "no window": lambda: _singly(Hedge(cls, seed=0), X, y),
    }


def _singly(learner: Hedge, *columns: Any) -> Result:
    for instance in zip(*columns, strict=True):
        learner.sample()
        learner.update(*instance)
    return Result(None, learner.rounds)


def _thresholds(n_runs: int, rounds: int) -> Contenders:
    def run() -> Result:
        labels, errors = [], []
        for seed in range(n_runs):
            rng = np.random.default_rng(seed)
            X, truth = rng.random(rounds), rng.random()
            learner = ActiveLearner(Thresholds(), seed=rng)
            labels.append(learner.play(X, truth <= X).labels)
            errors.append(abs(learner.best()[0].cut - truth))
        facts = {"runs": n_runs, "most labels": max(labels), "worst error": max(errors)}
        return Result(None, n_runs * rounds, facts=facts)

    return {"hedge": run}


def _observing(cls: DecisionSet, losses: Floats, feedback: str) -> Contenders:
    """Draw and observe one round at a time, as a caller without the other losses has to."""

    def run() -> Result:
        learner, paid, start = Hedge(cls, seed=0), np.zeros(len(losses)), perf_counter()
        for now, row in enumerate(losses):
            decision = learner.sample()
            costs = {item: row[cls.place(item)] for item in decision.chosen}
            paid[now] = sum(costs.values())
            learner.observe(decision, costs if feedback == "semi" else paid[now])
        seconds, judge = perf_counter() - start, Hedge(cls, 1.0)
        judge.update(losses.sum(axis=0))
        excess, tenth = paid - losses @ judge.best()[0].vector, len(losses) // 10
        facts = {
            "regret": float(excess.sum()),
            "a round, first tenth": float(excess[:tenth].mean()),
            "a round, last tenth": float(excess[-tenth:].mean()),
        }
        return Result(None, len(losses), seconds, facts)

    return {"hedge": run}


def _routing(path: Path, feedback: str, rounds: int) -> Contenders:
    """Route between two nodes that are furthest apart; each link is late with its own chance."""
    import networkx as nx

    graph, rng = read_graph(path), np.random.default_rng(0)
    hops = dict(nx.all_pairs_shortest_path_length(graph))
    _, source, target = max((n, u, v) for u in hops for v, n in hops[u].items())
    late = rng.random((rounds, len(graph.edges))) < rng.random(len(graph.edges))
    return _observing(Paths(graph, source, target), late.astype(np.float64), feedback)


def _arms(feedback: str, rounds: int) -> Contenders:
    return _observing(Experts(4), np.tile([1.0, 0.0, 1.0, 1.0], (rounds, 1)), feedback)


def _configuring(path: Path, rounds: int) -> Contenders:
    cls, rng = Solutions.from_file(path), np.random.default_rng(0)
    noise = 0.1 * rng.normal(size=(rounds, len(cls.items)))
    return _observing(cls, rng.normal(size=len(cls.items)) + noise, "bandit")


def _electric(path: Path, loss: str) -> Contenders:
    advice = read_table(path)
    (outcomes,) = read_table(path.with_name("electric_load_targets.csv")).values()

    def play(share: float) -> Result:
        trace = Forecaster(list(advice), loss, share=share).play(advice, outcomes)
        means = {
            "mean loss": float(trace.losses.mean()),
            "best expert's": trace.best[1] / len(outcomes),
        }
        return Result(None, len(outcomes), facts=means)

    return {"hedge": partial(play, 0.0), "fixed share 0.05": partial(play, 0.05)}
