"""Constraints as binary decision diagrams, through dd: on CUDD where it is installed."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from hedge.compiler.budget import Meter
from hedge.compiler.constraints import Constraint
from hedge.compiler.cubes import restrictions
from hedge.compiler.diagrams.layers import Layers
from hedge.compiler.space import Cube, Space

Function = Any  # A node of a dd manager.
_NODE_BYTES = 200  # Enough for dd's pure-Python manager too.


def new_manager() -> Any:
    """Return a dd manager that keeps its variables in the order of their declaration."""
    try:
        from dd import cudd
    except ImportError:
        from dd import autoref

        return autoref.BDD()
    manager = cudd.BDD(initial_cache_size=2**12)
    manager.configure(reordering=False)
    return manager


def cofactors(function: Function) -> tuple[Function, Function]:
    """Return `function` with its top variable false, and true."""
    low, high = function.low, function.high
    return (~low, ~high) if function.negated else (low, high)


def bottom_up(function: Function) -> Iterator[tuple[Function, Function, Function]]:
    """Yield each node that is no constant with its cofactors, which have come before."""
    done, stack = {function.bdd.false, function.bdd.true}, [function]
    while stack:
        if stack[-1] in done:
            stack.pop()
        elif done.issuperset(children := cofactors(stack[-1])):
            done.add(stack[-1])
            yield stack[-1], *children
        else:
            stack += children


class Encoding:
    """A space's variables in binary, in a dd manager.

    Each of `weighted` gets an indicator variable, placed after the last variable that it reads.
    """

    def __init__(self, space: Space, meter: Meter, weighted: Sequence[Constraint] = ()) -> None:
        self.space, self.meter, self.manager = space, meter, new_manager()
        self._depth = np.argsort(space.order)
        self._weighted = {f"paid{i}": constraint for i, constraint in enumerate(weighted)}
        after: list[list[str]] = [[] for _ in space.variables]
        for name, constraint in self._weighted.items():
            read = [v for cube, _ in constraint.cases for v in restrictions(space, cube)]
            after[self._depth[read].max(initial=0)].append(name)
        self._bits = [
            [f"v{variable}_{place}" for place in range((size - 1).bit_length())]
            for variable, size in enumerate(space.sizes.tolist())
        ]
        self._place = {name: i for bits in self._bits for i, name in enumerate(bits)}
        self._owner: dict[str, int] = {}
        for depth, variable in enumerate(space.order.tolist()):
            self._owner |= dict.fromkeys(self._bits[variable] + after[depth], variable)
        self.manager.declare(*self._owner)

    def cube(self, cube: Cube) -> Function:
        """Return the function that holds inside `cube`."""
        manager, values = self.manager, restrictions(self.space, cube)
        function = manager.true
        for variable in sorted(values, key=lambda v: -self._depth[v]):
            allowed = manager.false
            for value in values[variable]:
                code = {name: bool(value >> i & 1) for i, name in enumerate(self._bits[variable])}
                allowed |= manager.cube(code)
            function = allowed & function
        return function

    def paid(self, constraint: Constraint) -> Function:
        """Return the function that holds where `constraint` is paid."""
        self.meter.check_time()
        constant = self.manager.false, self.manager.true
        function = constant[constraint.default]
        for cube, pays in reversed(constraint.cases):
            function = self.manager.ite(self.cube(cube), constant[pays], function)
        return function

    def conjunction(self, functions: Iterable[Function]) -> Function:
        """Return the function that holds where all of `functions` do."""
        whole = self.manager.true
        # From the bottom up, so that each step touches only the top of the last.
        for step, function in enumerate(sorted(functions, key=lambda f: -f.level)):
            whole &= function
            self.check(step, whole)
        return whole

    def with_indicators(self, functions: Iterable[Function]) -> Function:
        """Return where all `functions` hold, and each indicator says whether it is paid."""
        links = (self.manager.var(name).equiv(self.paid(c)) for name, c in self._weighted.items())
        return self.conjunction(chain(functions, links))

    def layers(self, functions: Iterable[Function]) -> Layers:
        """Return the merged diagram of where all `functions` hold, with the indicators' losses."""
        manager, space, root = self.manager, self.space, self.with_indicators(functions)
        owner, start = space.owner.tolist(), space.start.tolist()

        def step_down(function: Function, literal: int) -> tuple[Function | None, float]:
            variable, loss = owner[literal], 0.0
            while self._owner.get(name := function.var) == variable:
                low, high = cofactors(function)
                if name in self._place:
                    function = high if literal - start[variable] >> self._place[name] & 1 else low
                else:
                    function = high if low == manager.false else low
                    loss += self._weighted[name].weight * (low == manager.false)
            return (None if function == manager.false else function), loss

        return Layers.unfold(space, root, step_down, self.meter).merged(self.meter)

    def check(self, step: int, function: Function) -> None:
        """Raise if time is up or, on some steps, if `function` has grown too large."""
        self.meter.check_time()
        if step < 256 or step % 16 == 0:
            self.reserve(len(function))

    def reserve(self, n_nodes: int) -> None:
        """Raise unless a function may have this many nodes."""
        self.meter.reserve(_NODE_BYTES * n_nodes, "BDD")
