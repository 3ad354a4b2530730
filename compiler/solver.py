"""Which engine answers which query, and the upkeep of the engines as caches."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from hedge.compiler.budget import Budget, BudgetExceeded, Meter
from hedge.compiler.constraints import Constraint, normalise
from hedge.compiler.diagrams.engine import DiagramEngine
from hedge.compiler.distribution import NOTHING_GIVEN, Distribution, Unsatisfiable
from hedge.compiler.engine import Engine, ExactEngine, MaxSatEngine
from hedge.compiler.explicit import ExplicitEngine, table_bytes
from hedge.compiler.jit import Floats, Indices, Ints, Source
from hedge.compiler.lazy.engine import LazyEngine
from hedge.compiler.network import Network, Support
from hedge.compiler.reweighing import CircuitEngine

ENGINES: dict[str, type[Engine]] = {
    "lazy": LazyEngine,
    "diagram": DiagramEngine,
    "circuit": CircuitEngine,
    "explicit": ExplicitEngine,
    "maxsat": MaxSatEngine,
}

# For each kind of query: the engines that answer it, those that "auto" tries in turn (for linear
# losses, after the circuit engine), and the count up to which the explicit engine goes first.
_EXACT = ("diagram", "circuit", "explicit")
DRAWING_ENGINES = ("lazy", *_EXACT)
_QUERIES: dict[str, tuple[tuple[str, ...], tuple[str, ...], int]] = {
    "draws": (DRAWING_ENGINES, ("lazy", "explicit"), 2_500),
    "the best hypothesis": ((*DRAWING_ENGINES, "maxsat"), ("lazy", "maxsat"), 2_500),
    "exact numbers": (_EXACT, ("diagram", "explicit"), 30_000),
    "certified bounds": (("lazy",), ("lazy",), 0),
}
_CHEAP = 2**25  # Bytes that an exact engine may try where there is another way.

_T = TypeVar("_T")


def size_for(engine: str, support: Support, meter: Meter) -> int:
    """Return the number of assignments; for MaxSAT, which is for when none can count, a bound."""
    return support.space.count(meter) if engine == "maxsat" else support.count(meter)


class Solver:
    """The engines for one support. One that fails or is interrupted is dropped."""

    def __init__(
        self, network: Network, engine: str, budget: Budget, *, exact_draws: bool = False
    ) -> None:
        if engine != "auto" and engine not in ENGINES:
            raise ValueError(f"engine is {engine!r}; pass one of {['auto', *ENGINES]}.")
        self.engine, self.budget, self._exact_draws = engine, budget, exact_draws
        self._engines: dict[tuple[str, int], Any] = {}  # By name, and the cube that is given.
        self._too_large: dict[str, BudgetExceeded] = {}
        self._plans: dict[str, tuple[str, ...]] = {}
        self._drawing: tuple[str, int] | None = None
        count = size_for(engine, network.support, Meter(budget))
        self._table_bytes = table_bytes(network.space, count)
        self._flat: tuple[Network, Network] | None = None  # A flat network, and its original.
        for query, (able, tried, small) in _QUERIES.items():
            if engine != "auto":
                tried = (engine,) if engine in able else ()
            elif network.linear is not None and "circuit" in able:
                tried = ("circuit", "maxsat" if "maxsat" in able else tried[0])
            elif count <= small:
                tried = ("explicit", *tried[:1])
            self._plans[query] = tried
        if exact_draws:  # The exact engine is kept up to date anyway.
            self._plans["draws"] = self._plans["exact numbers"]

    def clear(self) -> None:
        """Drop every engine."""
        self._engines.clear()
        self._flat = None

    def restart(self) -> None:
        """Prepare for a network that has lost rounds, as when a window moves."""
        self._engines = {key: engine for key, engine in self._engines.items() if engine.restart()}
        self._flat, self._too_large = None, {}

    def sizes(self) -> dict[str, dict[str, int]]:
        """Return the size of each engine that is alive."""
        return {name: e.size() for (name, cube), e in self._engines.items() if not cube}

    def drawing_size(self) -> int:
        """Return the number of nodes in the engine that drew last."""
        engine = self._engines.get(self._drawing) if self._drawing else None
        return int(engine.size()["nodes"]) if engine else 0

    def draw(
        self,
        network: Network,
        rate: float,
        stops: Ints,
        out: Indices,
        source: Source,
        meter: Meter,
        cube: int = 0,
        ahead: Floats | None = None,
    ) -> int:
        """Draw out[i] under the first stops[i] constraints and the first i rows of `ahead`.

        Return how many draws were made.
        """

        def ask(engine: Any, shown: Network, rest: int) -> int:
            # Either way, all stops are the network's size.
            if rest or (self._exact_draws and engine.takes_linear):
                engine.distribution(shown, rate, meter).inside(rest).draw(out[: len(stops)], source)
                return len(stops)
            if engine.takes_linear:
                return int(engine.draw(shown, rate, stops, out, source, meter, ahead))
            own = (
                stops
                if shown is network
                else np.full(len(stops) if ahead is None else 1, shown.size)
            )
            return int(engine.draw(shown, rate, own, out, source, meter))

        return self._answer("draws", network, meter, cube, ask)

    def fill(
        self, network: Network, rate: float, out: Indices, source: Source, cube: int = 0
    ) -> None:
        """Fill every row of `out` with a draw, as one call under the budget."""
        meter, stops = Meter(self.budget), np.empty(min(len(out), 4096), np.int64)
        stops.fill(network.size)
        while len(out):
            done = self.draw(network, rate, stops[: len(out)], out, source, meter, cube)
            if done == len(out):
                break
            out = out[done:]
            meter.check_time()

    def best(self, network: Network, meter: Meter, cube: int = 0) -> Indices:
        """Return an assignment of least loss; the shortest among equals."""

        def ask(engine: Any, shown: Network, rest: int) -> Any:
            if rest:
                return engine.distribution(shown, 1.0, meter).inside(rest).best()
            return engine.best(shown, meter)

        compiles = network.size and ("circuit", 0) not in self._engines
        if compiles and self._plans["the best hypothesis"] == ("circuit", "maxsat"):
            found = self._cheaply(
                lambda: self.distribution(network, 1.0, meter, cube).best(), network, meter
            )
            if found is not None:
                return found
            self._plans["the best hypothesis"] = ("maxsat",)
        best: Indices = self._answer("the best hypothesis", network, meter, cube, ask)
        return best

    def distribution(
        self, network: Network, rate: float, meter: Meter, cube: int = 0
    ) -> Distribution:
        """Return the distribution inside `cube`."""

        def ask(engine: ExactEngine, shown: Network, rest: int) -> Distribution:
            return engine.distribution(shown, rate, meter).inside(rest)

        return self._answer("exact numbers", network, meter, cube, ask)

    def log_partition(self, network: Network, rate: float, meter: Meter, cube: int = 0) -> float:
        """Return the log of the weight inside `cube`."""

        def ask(engine: ExactEngine, shown: Network, rest: int) -> float:
            if rest:
                return engine.distribution(shown, rate, meter).inside(rest).log_partition()
            return engine.log_partition(shown, rate, meter)

        return self._answer("exact numbers", network, meter, cube, ask)

    def bound_log_partition(
        self, network: Network, rate: float, tolerance: float, meter: Meter, cube: int = 0
    ) -> tuple[float, float]:
        """Return bounds on the log weight inside `cube`, at most `tolerance` apart."""
        return self._bound(
            lambda: self.log_partition(network, rate, meter, cube),
            lambda engine, shown, _: engine.bound_log_partition(shown, rate, tolerance, meter),
            *(network, meter, cube),
        )

    def bound_expected(
        self,
        network: Network,
        rate: float,
        constraints: Sequence[Constraint],
        tolerance: float,
        meter: Meter,
        cube: int = 0,
    ) -> tuple[float, float]:
        """Return bounds on the expected loss under `constraints`, at most `tolerance` apart."""
        return self._bound(
            lambda: self.distribution(network, rate, meter, cube).expected(constraints),
            lambda engine, shown, _: engine.bound_expected(
                shown, rate, constraints, tolerance, meter
            ),
            *(network, meter, cube),
        )

    def _bound(
        self,
        exact: Callable[[], float],
        certified: Callable[[Any, Network, int], tuple[float, float]],
        network: Network,
        meter: Meter,
        cube: int,
    ) -> tuple[float, float]:
        """Return the exact number twice if that is cheap, and certified bounds otherwise."""
        if not self._plans["certified bounds"]:
            value: float | None = exact()
        else:
            value = self._cheaply(exact, network, meter) if self._plans["exact numbers"] else None
        if value is None:
            return self._answer("certified bounds", network, meter, cube, certified)
        return value, value

    def _cheaply(self, exact: Callable[[], _T], network: Network, meter: Meter) -> _T | None:
        """Return an exact engine's answer, or None if that engine would have to be large."""
        engines = [e for e in self._engines.values() if isinstance(e, ExactEngine)]
        if any(engine.has_seen(network) for engine in engines):
            return exact()
        if "cheaply" in self._too_large or sum(engine.n_bytes for engine in engines) > _CHEAP:
            return None
        memory, known = meter.memory, dict(self._too_large)
        meter.memory = min(memory, _CHEAP + self._drawing_bytes())
        try:
            return exact()
        except BudgetExceeded as error:
            if error.limit != "memory":
                raise
            self._too_large = known | {"cheaply": error}
            return None
        finally:
            meter.memory = memory

    def _answer(
        self,
        query: str,
        network: Network,
        meter: Meter,
        cube: int,
        ask: Callable[[Any, Network, int], _T],
    ) -> _T:
        """Return `ask(engine, network, the rest of the cube)` from the first engine that fits."""
        plan, memory, errors = self._plans[query], meter.memory, []
        for name in plan:
            if name in self._too_large:
                errors.append(self._too_large[name])
                continue
            key = name, 0 if ENGINES[name].conditions_later else cube
            try:
                meter.on_reserve = partial(self._evict, key)
                if query != "draws" or name == "diagram":
                    meter.memory = self._allowance(key, plan, memory)
                linear = network.linear is not None and not ENGINES[name].takes_linear
                shown = self._flattened(network) if linear else network
                engine = self._engines.get(key) or self._build(key, shown, meter)
                result = ask(engine, shown, cube ^ key[1])
            except Unsatisfiable:
                if not cube:
                    raise
                raise Unsatisfiable(NOTHING_GIVEN) from None
            except BaseException as error:
                # A search that runs out leaves the tree that serves the draws as it was.
                if name != "lazy" or query == "draws" or not isinstance(error, BudgetExceeded):
                    self._engines.pop(key, None)
                if not isinstance(error, BudgetExceeded) or error.limit != "memory":
                    raise
                errors.append(error.with_traceback(None))
                if not key[1] and (name != "lazy" or self._table_bytes <= memory):
                    self._too_large[name] = error
            else:
                if query == "draws" and not cube:
                    self._drawing = key
                return result
            finally:
                meter.memory, meter.on_reserve = memory, None
        if errors:
            raise BudgetExceeded("memory", errors[0].reason)
        raise ValueError(f"The {self.engine} engine does not give {query}; use engine='auto'.")

    def _flattened(self, network: Network) -> Network:
        """Return `network` with its linear part as constraints, extending the last such one."""
        if self._flat is None:
            self._flat = network.flat(), network
        flat, seen = self._flat
        if (
            network.linear is not None
            and seen.linear is not None
            and network.linear is not seen.linear
        ):
            unary = network.unary(network.linear - seen.linear)
            added, constant, _ = normalise(unary, network.space)
            ledger = flat.ledger.append(flat.size, added)
            flat = Network(flat.support, ledger, flat.size + len(added), flat.offset + constant)
            self._flat = flat, network
        return flat

    def _drawing_bytes(self) -> int:
        return int(self._engines[self._drawing].n_bytes) if self._drawing in self._engines else 0

    def _allowance(self, key: tuple[str, int], plan: tuple[str, ...], memory: float) -> float:
        """Return the memory for an engine that is not drawing: never what the draws hold."""
        memory -= 0 if key == self._drawing else self._drawing_bytes()
        if key[0] == "diagram" and "explicit" in plan[1:] and 3 * self._table_bytes < memory:
            return min(memory, self._table_bytes / 4)  # A larger diagram is slower than the table.
        return memory

    def _build(self, key: tuple[str, int], network: Network, meter: Meter) -> Engine:
        name, cube = key
        if cube:
            self._engines = {k: e for k, e in self._engines.items() if not k[1]}
            network = network._replace(support=network.support.within(cube))
        self._engines[key] = engine = ENGINES[name](network, meter)
        return engine

    def _evict(self, key: tuple[str, int], n_bytes: float) -> None:
        """Drop other engines, the drawing one last, until `key` can have `n_bytes`."""
        others = sorted((k for k in self._engines if k != key), key=lambda k: k != self._drawing)
        while (
            others and n_bytes + sum(self._engines[k].n_bytes for k in others) > self.budget.memory
        ):
            del self._engines[others.pop()]
