"""Graphs from their blocks, in O(d 3^d).

Stage i weighs, on each set of vertices, the connected graphs whose cut vertices are all below i.
Stage 0 is the blocks. The next stage glues any number of the last one's graphs at vertex i, and
one more gathers components. Each graph arises in just one way.
"""

import numpy as np

from hedge.compiler.jit import Floats, Ints, kernel, popcount, subroutine
from hedge.compiler.lanes import WIDTH
from hedge.compiler.structures.rings import SUM, Ring, times, total, two_least
from hedge.compiler.structures.subsets import TASK, Crew, by_size, slices


def n_terms(d: int) -> int:
    """Return the number of terms in one pass."""
    return int((d + 3) * 3 ** (d - 1) // 2)


def joint_of(stage: int, d: int) -> int:
    """Return the set at which the step from `stage` to the next one glues."""
    return 1 << stage if stage < d else 0


def _rounds(d: int, stage: int) -> list[list[Ints]]:
    """Return the sets without the joint, in rounds of independent tasks, subsets first."""
    n_members = d - (stage < d)
    if 3**n_members < TASK // 8:
        return [[np.arange(2**n_members)]]
    return [slices(sets, 8 << size) for size, sets in enumerate(by_size(n_members))]


def stages(ring: Ring, blocks: Floats, crew: Crew) -> Floats:
    """Return every stage, from the blocks' weights; a lone vertex must weigh one."""
    d = len(blocks).bit_length() - 1
    tables = np.empty((d + 2, len(blocks)))
    tables[0] = blocks

    def work(stage: int, sets: Ints) -> None:
        terms = np.empty(len(blocks) + WIDTH)
        _glue(ring, tables[stage], tables[stage + 1], stage, sets, terms)

    for stage in range(d + 1):
        tables[stage + 1] = tables[stage]
        for tasks in _rounds(d, stage):
            crew.run(work, [(stage, sets) for sets in tasks])
    return tables


def outside(tables: Floats, crew: Crew) -> Floats:
    """Return, for each set T, the log weight of all that goes with a block on the others."""
    d, around = len(tables) - 2, np.full(tables.shape[1], -np.inf)
    around[0] = 0.0

    def work(stage: int, after: Floats, sets: Ints) -> None:
        _unglue(SUM, tables[stage + 1], after, stage, sets, np.empty(len(around) + WIDTH), around)

    for stage in reversed(range(d + 1)):
        after = around.copy()
        crew.run(work, [(stage, after, sets) for tasks in _rounds(d, stage) for sets in tasks])
    return around


@subroutine
def _convolve(
    ring: Ring, x: Floats, x_base: int, y: Floats, y_base: int, free: int, terms: Floats
) -> float:
    """Return the sum over the subsets A of `free` of x[A + x_base] * y[free - A + y_base]."""
    size, (one, other) = 1 << popcount(np.uint64(free)), two_least(free)
    part, rest, whole = 0, free - one - other, y_base + free
    for place in range(0, size, 4):  # Four at a time; those past `size` are not counted.
        for lane, some in enumerate((part, part + one, part + other, part + one + other)):
            term = times(ring, x[np.uint64(x_base + some)], y[np.uint64(whole - some)])
            terms[np.uint64(place + lane)] = term
        part = (part - rest) & rest
    return total(ring, terms, size)


@kernel
def _glue(ring: Ring, parts: Floats, glued: Floats, stage: int, sets: Ints, terms: Floats) -> None:
    joint = 1 << stage & len(parts) - 1
    for index in sets:
        if index:
            others = index + (index >> stage << stage)
            least = others & -others
            value = _convolve(ring, parts, joint | least, glued, joint, others ^ least, terms)
            glued[others | joint] = value


@kernel
def _unglue(
    ring: Ring, glued: Floats, after: Floats, stage: int, sets: Ints, terms: Floats, out: Floats
) -> None:
    joint = 1 << stage & len(glued) - 1
    for index in sets:
        others = index + (index >> stage << stage)
        out[others] = _convolve(ring, glued, joint, after, 0, others, terms)
