"""Running one case in a process of its own, under its caps."""

import json
import math
import os
import platform
import re
import subprocess
import sys
import tempfile
import threading
from collections import defaultdict
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from queue import Empty, SimpleQueue
from statistics import median
from time import monotonic
from typing import IO, Any

import cloudpickle
import psutil

from hedge.benchmarks.case import ENOUGH_SECONDS, Case
from hedge.benchmarks.rows import Row

_PREPARING_SECONDS = 600
_ONE_CORE = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


@cache
def machine() -> Row:
    """Return the hardware and the versions that a row was measured with."""
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    processor = model[1] if model else platform.processor() or platform.machine()
    gigabytes = psutil.virtual_memory().total / 2**30
    names = "compact-hedge", "numba", "numpy", "dd", "python-sat"
    versions = [f"Python {platform.python_version()}", *(f"{n} {version(n)}" for n in names)]
    hardware = f"{processor}, {psutil.cpu_count()} cores, {gigabytes:.0f} GB, {platform.system()}"
    return {"hardware": hardware, "versions": ", ".join(versions)}


class _Race:
    """What is known so far of a case's contenders."""

    def __init__(self, case: Case) -> None:
        self.case, self.names = case, list[str]()
        self.runs: dict[str, list[Row]] = defaultdict(list)
        self.failures: dict[str, str] = {}
        self.lasted: dict[str, float] = {}  # For those that gave up by themselves.
        self._running: str | None = None
        self._deadline, self._paused, self._peak = math.inf, 0.0, 0

    def launch(self) -> bool:
        """Start a worker for those who have not run, and follow it; return whether all is done."""
        command = [sys.executable, "-m", "hedge.benchmarks.worker"]
        spent = {name: sum(run["charged"] for run in runs) for name, runs in self.runs.items()}
        skipped = {*self.failures, *(name for name in spent if spent[name] >= ENOUGH_SECONDS)}
        payload = cloudpickle.dumps((sys.path, cloudpickle.dumps((self.case.prepare, skipped))))
        self._running, self._peak, self._paused = None, 0, 0.0
        self._deadline = monotonic() + _PREPARING_SECONDS
        with tempfile.TemporaryFile() as errors, tempfile.TemporaryFile() as source:
            source.write(payload)
            source.seek(0)
            pipes: dict[str, Any] = {"stdin": source, "stdout": subprocess.PIPE, "stderr": errors}
            with psutil.Popen(command, env=os.environ | _ONE_CORE, **pipes) as worker:
                try:
                    status = self._follow(worker)
                finally:
                    for process in _family(worker):
                        with suppress(psutil.Error):
                            process.kill()
            errors.seek(0)
            if status == "error":
                lines = errors.read().decode(errors="replace").splitlines()
                status = f"error: {lines[-1] if lines else 'it crashed'}"
        if status is not None:
            self.failures[self._running or "preparation"] = status
        return status is None or self._running is None

    def _follow(self, worker: Any) -> str | None:
        """Take in a worker's events; return why it has to stop, if it does not finish."""
        events: SimpleQueue[Row | None] = SimpleQueue()
        threading.Thread(target=_read, args=(worker.stdout, events), daemon=True).start()
        while True:
            with suppress(Empty):
                event = events.get(timeout=0.05)
                if event is None or event["event"] == "done":
                    return None if event else "error"
                self._note(event)
                continue
            with suppress(psutil.Error):
                self._peak = max(self._peak, sum(p.memory_info().rss for p in _family(worker)))
            if self._peak > self.case.memory:
                return "memory cap"
            if not self._paused and monotonic() > self._deadline:
                return "time cap"

    def _note(self, event: Row) -> None:
        match event["event"]:
            case "ready":
                self.names = event["names"]
            case "start":
                self._running, self._peak, self._paused = event["contender"], 0, 0.0
                self._deadline = monotonic() + self.case.seconds
            case "pause":
                self._paused = monotonic()
            case "resume":
                self._deadline, self._paused = self._deadline + monotonic() - self._paused, 0.0
            case "fail":
                self.failures[event["contender"]] = event["status"]
                self.lasted[event["contender"]] = event["seconds"]
            case "end":
                event["memory"] = max(self._peak, event["memory"])
                self.runs[event["contender"]].append(event)

    def row(self, name: str) -> Row:
        """Return a contender's row. For one that hit a time cap, `seconds` is that cap."""
        row = {"contender": name, "status": self.failures.get(name, "ok"), **self.case.parameters}
        runs = [run for run in self.runs[name] if run["charged"]] or self.runs[name]
        if row["status"] != "ok":
            lasted = {"seconds": self.lasted.get(name, self.case.seconds)}
            return row | (lasted if row["status"] == "time cap" else {})
        seconds, rounds = median(run["seconds"] for run in runs), runs[-1]["rounds"]
        row |= {"seconds": seconds, "rounds": rounds, "seconds_per_round": seconds / max(rounds, 1)}
        row |= {"runs": len(runs), "peak_mb": min(run["memory"] for run in runs) / 2**20}
        return row | {"answer": runs[-1]["answer"], "facts": runs[-1]["facts"]}


def _read(lines: IO[bytes], events: SimpleQueue[Row | None]) -> None:
    with suppress(ValueError):  # The worker was killed in mid-line, or its pipe was closed.
        for line in lines:
            events.put(json.loads(line))
    events.put(None)


def _family(worker: Any) -> list[Any]:
    try:
        return [worker, *worker.children(recursive=True)]
    except psutil.Error:
        return []


def _agree(answer: Any, other: Any, tolerance: float) -> bool:
    if answer is None or other is None or answer == other:
        return True
    if isinstance(answer, str) and isinstance(other, str):
        return False
    a, b = (int(value, 16) if isinstance(value, str) else value for value in (answer, other))
    with suppress(OverflowError):  # No double is near so large a count.
        return math.isclose(a, b, rel_tol=tolerance, abs_tol=tolerance)
    return False


def run_case(case: Case) -> list[Row]:
    """Return a row for each contender. One whose answer is not ours gets no time."""
    race = _Race(case)
    while not race.launch():
        pass
    names = ["preparation"] if "preparation" in race.failures else race.names
    rows = [race.row(name) for name in names]
    ours = rows[0]
    for row in rows[1:]:
        if not _agree(ours.get("answer"), row.get("answer"), case.tolerance):
            row["status"] = "disagrees"
            del row["seconds"], row["seconds_per_round"]
        elif ours["status"] == "ok" and ours["seconds"] and "seconds" in row:
            unit = "seconds_per_round" if "seconds_per_round" in row else "seconds"
            row["ratio"] = row[unit] / ours[unit]
    return [{"case": case.name} | row | machine() for row in rows]
