"""Whole commands, from the interpreter's start. `cold` begins with no compiled kernels."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial

import numpy as np

from hedge.benchmarks.case import Case, Contenders, Result, Settings
from hedge.classes import Features, Monomials
from hedge.learner import Hedge


def cases(settings: Settings) -> Iterator[Case]:
    """Yield the suite's cases."""
    yield Case("import hedge", partial(_command, ["-c", "import hedge"]))
    yield Case("hedge --help", partial(_command, ["-m", "hedge", "--help"]))
    for path in [] if settings.quick else settings.files("tables/mushroom.csv"):
        learn = ["-m", "hedge", "learn", str(path), "--target", "class"]
        learn += ["--model", "clauses", "--shuffle"]
        yield Case("hedge learn mushroom, clauses", partial(_command, learn))
        yield Case(
            "hedge learn mushroom, clauses, cold", partial(_command, learn, cold=True), seconds=120
        )
    for path in [] if settings.quick else settings.files("cnf/automotive01.dimacs"):
        yield Case(
            "hedge count automotive01", partial(_command, ["-m", "hedge", "count", str(path)])
        )
    for rows in () if settings.quick else (10_000, 100_000):
        yield Case(f"hedge learn, {rows:,} rows of numbers", partial(_numbers, rows), {"T": rows})


def _numbers(rows: int) -> Contenders:
    """Race the whole command against `Hedge` on the same table as an array."""
    rng, folder = np.random.default_rng(0), tempfile.TemporaryDirectory()
    X = rng.normal(size=(rows, 20)).round(5)
    y = ((X[:, 0] > 0) & (X[:, 1] > 0.5)) != (rng.random(rows) < 0.03)
    header = ",".join([*(f"x{i + 1}" for i in range(20)), "y"])
    np.savetxt(f"{folder.name}/t.csv", np.c_[X, y], "%.5f", ",", header=header, comments="")

    def command() -> Result:
        learn = ["-m", "hedge", "learn", "t.csv", "--target", "y", "--json"]
        out = subprocess.check_output([sys.executable, *learn], cwd=folder.name)
        return Result(json.loads(out)["best_loss"], rows)

    def engine() -> Result:
        learner = Hedge(Monomials(Features.infer(X), prior="short"), seed=0)
        return Result(learner.play(X, y).best[1], rows)

    return {"command": command, "Hedge": engine}


def _command(arguments: list[str], *, cold: bool = False) -> Contenders:
    def run() -> Result:
        with tempfile.TemporaryDirectory() as folder:
            environment = os.environ | ({"NUMBA_CACHE_DIR": folder} if cold else {})
            subprocess.run([sys.executable, *arguments], env=environment, check=True)
        return Result()

    if not cold:
        run()
    return {"command": run}
