"""Many cases, with their rows kept on disk so that an interrupted sweep can go on."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib import import_module
from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path
from pkgutil import iter_modules
from types import ModuleType

from hedge.benchmarks import suites
from hedge.benchmarks.case import Case, Settings
from hedge.benchmarks.rows import Row
from hedge.benchmarks.runner import run_case
from hedge.parallel import n_cores, run_jobs

Job = tuple[str, Case]
"""A suite's name, and one of its cases."""

ROWS, _UNFINISHED = "rows.jsonl", "unfinished.jsonl"


def suite_names() -> list[str]:
    """Return the names of the built-in suites."""
    return sorted((m.name for m in iter_modules(suites.__path__)), key=lambda n: n != "explicit")


def suite(name: str) -> ModuleType:
    """Return a built-in suite."""
    if name not in suite_names():
        raise ValueError(f"There is no suite {name!r}; there are {', '.join(suite_names())}.")
    return import_module(f"{suites.__name__}.{name}")


def jobs_of(names: Iterable[str], settings: Settings) -> list[Job]:
    """Return the cases of some suites."""
    return [(name, case) for name in dict.fromkeys(names) for case in suite(name).cases(settings)]


def sweep(
    jobs: Sequence[Job],
    folder: Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    on_case: Callable[[list[Row]], object] | None = None,
) -> list[Row]:
    """Run each case and return all rows, in the order of `jobs`.

    Parameters
    ----------
    folder
        Where `rows.jsonl` is kept; rows of other cases that are there stay. Cases that an
        interrupted sweep finished are not run again.
    workers
        Local processes; by default one for every two cores, so that timings stay clean.
    scheduler
        The address of a Dask cluster to run on instead.
    """
    keys = [json.dumps([name, case.name, case.parameters, case.seconds]) for name, case in jobs]
    done: dict[str, list[Row]] = {}
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        done = {entry["key"]: entry["rows"] for entry in _entries(folder / _UNFINISHED)}
    todo = [index for index, key in enumerate(keys) if key not in done]
    workers = max(1, n_cores() // 2) if workers is None else workers
    for place, found in run_jobs(run_case, [jobs[i][1] for i in todo], workers, scheduler):
        key, name = keys[todo[place]], jobs[todo[place]][0]
        done[key] = [{"suite": name} | row for row in found]
        if folder:
            with (folder / _UNFINISHED).open("a", encoding="utf-8") as file:
                file.write("\n" + json.dumps({"key": key, "rows": done[key]}))
        if on_case:
            on_case(done[key])
    rows = [row for key in keys for row in done[key]]
    if folder:
        _finish(folder, rows)
    return rows


def saved_rows(folder: Path) -> list[Row]:
    """Return the rows of the finished sweeps in `folder`."""
    return list(_entries(folder / ROWS))


def _by_case(rows: list[Row]) -> dict[tuple[str, str], list[Row]]:
    return {key: list(own) for key, own in groupby(rows, itemgetter("suite", "case"))}


def _finish(folder: Path, rows: list[Row]) -> None:
    cases = _by_case(saved_rows(folder)) | _by_case(rows)
    draft = folder / f"{ROWS}.new"
    draft.write_text("".join(f"{json.dumps(row)}\n" for row in chain(*cases.values())), "utf-8")
    draft.replace(folder / ROWS)
    (folder / _UNFINISHED).unlink(missing_ok=True)


def _entries(path: Path) -> Iterator[Row]:
    for line in path.read_text("utf-8").splitlines() if path.exists() else []:
        try:
            yield json.loads(line)
        except json.JSONDecodeError:
            continue  # A line that an interruption cut short.
