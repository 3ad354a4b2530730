"""The measured part of the atlas of built-in classes."""

import platform
from collections.abc import Callable, Sequence
from pathlib import Path
from time import process_time
from typing import NamedTuple

from hedge.compiler.budget import Budget
from hedge.compiler.files import FilePath, read_text
from hedge.learner import Hedge
from hedge.parallel import gathered
from hedge.research.families import FAMILIES, spanning_instances
from hedge.research.profiles import profile
from hedge.research.rank import loss_rank
from hedge.research.results import Row, Table
from hedge.research.streams import planted_stream

BEGIN, END = "<!-- measured: begin -->", "<!-- measured: end -->"
_ROUNDS = 200


class _Entry(NamedTuple):
    """The values of d at which each column is measured."""

    ranks: Sequence[int]
    sizes: Sequence[int]
    draws: int
    measure: str = "diagram"


ENTRIES = {
    "monomials": _Entry((4, 6, 8), range(4, 21, 2), 30),
    "monotone-monomials": _Entry((4, 6, 8), range(4, 25, 2), 30),
    "short-monomials": _Entry((4, 6, 8), range(8, 41, 4), 30),
    "clauses": _Entry((4, 6, 8), range(4, 21, 2), 30),
    "monotone-clauses": _Entry((4, 6, 8), range(4, 25, 2), 30),
    "2-dnf": _Entry((4, 6, 8), range(2, 8), 8),
    "2-term-dnf": _Entry((4, 6, 8), range(2, 9), 10),
    "thresholds": _Entry((4, 6, 8), range(8, 29, 4), 30),
    "experts": _Entry((4, 6, 8), range(8, 41, 8), 30),
    "subsets": _Entry((4, 6, 8), range(8, 41, 8), 30),
    "rankings": _Entry((4, 6, 8), range(4, 13), 10),
    "grid-paths": _Entry((4, 6, 8), range(3, 10), 8),
    "spanning-trees": _Entry((4, 6, 8), range(4, 11), 30),
    "vertex-covers": _Entry((6, 8, 10), range(10, 71, 10), 30, "ddnnf"),
    "triangulated": _Entry((4, 6, 8), range(3, 8), 8),
    "polygons": _Entry((4, 6, 8), range(4, 11), 30),
}


def atlas(
    names: Sequence[str] | None = None,
    *,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[int], object] | None = None,
) -> Table:
    """Measure the rank, the circuit size and the cost of a round of each built-in class."""
    names = list(names or ENTRIES)
    if unknown := [name for name in names if name not in ENTRIES]:
        raise ValueError(f"The atlas has no {unknown[0]!r}; it has {', '.join(ENTRIES)}.")
    jobs = [(name, seed) for name in names]
    return Table(gathered(_measured, jobs, workers, scheduler, progress))


def _measured(job: tuple[str, int]) -> Row:
    name, seed = job
    family, entry = FAMILIES[name], ENTRIES[name]
    ranks = [loss_rank(cls, spanning_instances(cls)[0]) for cls in map(family, entry.ranks)]
    sizes = profile(
        family,
        entry.sizes,
        rounds=lambda d: 4 * d,
        measures=entry.measure,
        repeats=1 if family(entry.sizes[0]).linear else 3,  # Linear losses add no node.
        seed=seed,
        budget=Budget(2**30),
        workers=1,
    )
    growth = sizes.fit(entry.measure)
    last = [row for row in sizes.summary() if row[entry.measure]][-1]
    return {
        "class": name,
        "rank": ", ".join(map(str, ranks)) + f" at d = {', '.join(map(str, entry.ranks))}",
        "circuit": f"{entry.measure} of {last[entry.measure]:,} at d = {last['d']}",
        "looks": growth.verdict,
        "as a degree": str(growth.degree),
        "as a base": str(growth.base),
        "a round": f"{1e6 * _seconds_a_round(name, seed):,.1f} us at d = {entry.draws}",
    }


def _seconds_a_round(name: str, seed: int) -> float:
    """Return the processor time of a draw and an update; the first game compiles the kernels."""
    cls, seconds = FAMILIES[name](ENTRIES[name].draws), []
    columns = list(zip(*planted_stream(cls, _ROUNDS, seed), strict=True))
    for _ in range(3):
        learner, start = Hedge(cls, seed=seed), process_time()
        learner.play(*columns)
        seconds.append(process_time() - start)
    return min(seconds) / _ROUNDS


def page_around(path: FilePath) -> tuple[str, str]:
    """Return a page's text before its measured table, and after it."""
    before, begin, rest = read_text(path).partition(BEGIN)
    _, end, after = rest.partition(END)
    if not end:
        raise ValueError(f"{path} needs the line {BEGIN}, and later the line {END}.")
    return before + begin, end + after


def update_page(path: FilePath, table: Table) -> None:
    """Replace the table between a Markdown page's two markers."""
    before, after = page_around(path)
    header, *rows = (f"| {' | '.join(cells)} |" for cells in table.cells())
    machine = f"Measured on {platform.system()} {platform.machine()}, one core a class."
    lines = [before, "", header, "|---" * len(table[0]) + "|", *rows, "", machine, "", after]
    newline = "\r\n" if "\r\n" in before + after else "\n"
    Path(path).write_bytes(newline.join(lines).encode())
