"""How late a call that would run for long stops, at its time limit and on Ctrl-C.

Each is stopped after several lengths of time, and the time shown is the worst delay. It should
be under a second. The labels are coin flips.
"""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from threading import Timer
from time import perf_counter, sleep
from typing import Any

import numpy as np

from hedge.benchmarks.case import Case, Contenders, Result, Settings
from hedge.benchmarks.streams import bernoulli_losses, planted
from hedge.classes import KDNF, Monomials, Rankings
from hedge.compiler.budget import Budget, BudgetExceeded
from hedge.learner import Hedge

_Task = Callable[[], tuple[Hedge, Callable[[], Any]]]  # A learner, and the long call on it.


def _playing(cls: Any, d: int, **options: Any) -> tuple[Hedge, Callable[[], Any]]:
    learner = Hedge(cls, seed=0, **options)
    return learner, partial(learner.play, *planted(d, 20_000, 0.5))


def _asking(query: str, *arguments: Any, engine: str = "auto", **options: Any) -> Any:
    learner = Hedge(Monomials(70), 0.5, 0, engine=engine)
    learner.add_stream(learner.cls.stream(*planted(70, 2_000, 0.5)))
    return learner, partial(getattr(learner, query), *arguments, **options)


def _ranking(feedback: str) -> tuple[Hedge, Callable[[], Any]]:
    learner = Hedge(Rankings(14), seed=0)
    return learner, partial(learner.play, bernoulli_losses(14**2, 20_000), feedback=feedback)


_TASKS: dict[str, _Task] = {
    "play, monomials": lambda: _playing(Monomials(70), 70),
    "play, 2-DNF": lambda: _playing(KDNF(30, 2), 30),
    "play, explicit": lambda: _playing(Monomials(14), 14, engine="explicit"),
    "play, rankings": partial(_ranking, "full"),
    "play, rankings, bandit": partial(_ranking, "bandit"),
    "best": partial(_asking, "best"),
    "best, MaxSAT": partial(_asking, "best", engine="maxsat"),
    "ln Z": partial(_asking, "log_partition"),
    "certified ln Z": partial(_asking, "log_partition", tolerance=0.01),
    "compile, BDD": partial(_asking, "compile", "bdd"),
    "compile, d-DNNF": partial(_asking, "compile", "ddnnf"),
}


def cases(settings: Settings) -> Iterator[Case]:
    """Yield the suite's cases."""
    if settings.quick:
        yield Case("play, monomials", partial(_stopping, "play, monomials", (0.1,)))
        return
    for name in _TASKS:
        yield Case(name, partial(_stopping, name, (0.1, 0.5, 2.0)))
    yield Case("hedge learn", _command)


def _stopping(name: str, waits: tuple[float, ...]) -> Contenders:
    def at_the_limit(wait: float) -> float:
        learner, call = _TASKS[name]()
        learner.budget = Budget(seconds=wait)
        return _time_until(BudgetExceeded, call) - wait

    def on_ctrl_c(wait: float) -> float:
        call, timer = _TASKS[name]()[1], Timer(wait, os.kill, [os.getpid(), signal.SIGINT])
        timer.start()
        try:
            return _time_until(KeyboardInterrupt, call) - wait
        finally:
            timer.cancel()

    def worst(delay: Callable[[float], float]) -> Result:
        return Result(seconds=max(map(delay, waits)))

    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    at_the_limit(waits[-1])  # This compiles the kernels.
    return {"time limit": partial(worst, at_the_limit), "Ctrl-C": partial(worst, on_ctrl_c)}


def _time_until(stop: type[BaseException], call: Callable[[], Any]) -> float:
    start = perf_counter()
    try:
        call()
    except stop as error:
        if getattr(error, "limit", "seconds") != "seconds":
            raise
        return perf_counter() - start
    raise RuntimeError("The call ended before it was stopped.")


def _command() -> Contenders:
    """Time from the signal until the process has gone."""
    folder, (X, y) = tempfile.TemporaryDirectory(), planted(70, 5_000, 0.5)
    header = ",".join([*(f"x{i + 1}" for i in range(70)), "y"])
    np.savetxt(f"{folder.name}/t.csv", np.c_[X, y], "%d", ",", header=header, comments="")
    command = [sys.executable, "-m", "hedge", "learn", "t.csv", "--target", "y"]
    command += ["--prior", "uniform"]

    def run() -> Result:
        with subprocess.Popen(command, cwd=folder.name) as process:
            sleep(3)
            start = perf_counter()
            process.send_signal(signal.SIGINT)
            if process.wait() != 130:
                raise RuntimeError("The command was not interrupted.")
        return Result(seconds=perf_counter() - start)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    subprocess.run([*command, "--seconds", "1"], cwd=folder.name, check=False)  # To compile.
    return {"Ctrl-C": run}
