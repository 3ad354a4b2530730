"""The process in which one case runs. It reads the case from standard input and reports events.

Contenders run in turn, up to five times each, for as long as they have used little time. A run
in which numba spent a noticeable share on loading or compiling kernels is not counted.
"""

import gc
import json
import os
import sys
from collections.abc import Callable
from time import perf_counter
from typing import Any

import cloudpickle
import numpy as np
import psutil
from numba.core import event

from hedge.benchmarks.case import ENOUGH_SECONDS, Result
from hedge.compiler.budget import BudgetExceeded

_RUNS = 5
_MISSING = "not installed"
Send = Callable[..., None]


class _Compiling(event.Listener):  # type: ignore[misc]
    """Times numba's work, and tells the parent to stop the cap's clock meanwhile."""

    def __init__(self, send: Send) -> None:
        self.send, self.depth, self.seconds = send, 0, 0.0

    def on_start(self, _: Any) -> None:
        self.depth += 1
        if self.depth == 1:
            self.seconds -= perf_counter()
            self.send(event="pause")

    def on_end(self, _: Any) -> None:
        self.depth -= 1
        if self.depth == 0:
            self.seconds += perf_counter()
            self.send(event="resume")


def _run(name: str, contender: Callable[[], Result], send: Send) -> float | None:
    """Run a contender once; return the time to charge it, or None if it cannot run."""
    gc.collect()
    send(event="start", contender=name)
    start = perf_counter()
    try:
        with event.install_listener("numba:compiler_lock", _Compiling(send)) as compiling:
            result = contender()
    except Exception as error:
        status = _MISSING if isinstance(error, ImportError) else f"error: {error}"
        if isinstance(error, BudgetExceeded):
            status = "time cap" if error.limit == "seconds" else "memory cap"
        send(event="fail", contender=name, status=status, seconds=perf_counter() - start)
        return None
    elapsed = perf_counter() - start
    timed = elapsed if result.seconds is None else result.seconds
    charged = elapsed if compiling.seconds < 0.1 * elapsed else 0.0
    memory = psutil.Process().memory_info().rss
    answer = result.answer.item() if isinstance(result.answer, np.generic) else result.answer
    answer = hex(answer) if type(answer) is int else answer  # Decimal text has a length limit.
    run = {"seconds": timed, "rounds": result.rounds, "answer": answer, "facts": dict(result.facts)}
    send(event="end", contender=name, charged=charged, memory=memory, **run)
    return charged


def main() -> None:
    """Run the case, less the contenders that are to be skipped."""
    channel = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Some peers print.

    def send(**fields: Any) -> None:
        print(json.dumps(fields, default=lambda value: value.tolist()), file=channel, flush=True)

    sys.path[:], payload = cloudpickle.load(sys.stdin.buffer)
    prepare, skipped = cloudpickle.loads(payload)
    try:
        contenders = prepare()
    except ImportError:
        send(event="fail", contender="preparation", status=_MISSING, seconds=0.0)
        contenders = {}
    send(event="ready", names=list(contenders))
    spent = {name: 0.0 for name in contenders if name not in skipped}
    for _ in range(_RUNS):
        for name in [name for name, seconds in spent.items() if seconds < ENOUGH_SECONDS]:
            seconds = _run(name, contenders[name], send)
            spent[name] += float("inf") if seconds is None else seconds
    send(event="done")


if __name__ == "__main__":
    main()
