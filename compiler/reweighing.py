"""The circuit engine: compile once, and reweigh each round.

At an unchanged rate, a draw from an old pass is accepted with probability
exp(-rate * the loss since), that loss being shifted variable by variable to be non-negative.
A new pass is made when rejections have cost as much as one.
"""

from dataclasses import dataclass

import numpy as np

from hedge.compiler.budget import Meter
from hedge.compiler.clausal import compile_weighted
from hedge.compiler.constraints import Constraint
from hedge.compiler.cubes import restrictions
from hedge.compiler.distribution import Distribution
from hedge.compiler.engine import ExactEngine, Weighed
from hedge.compiler.family import CircuitFamily, Family
from hedge.compiler.jit import Floats, Indices, Ints, Source, kernel, uniform
from hedge.compiler.network import Network

_CALL = 30_000  # Nanoseconds of Python around a pass.
_SLICE = 1e7  # And of drawing at a stretch.
_NO_LOSSES, _NO_DRAWS = np.zeros((0, 0)), np.zeros((0, 0), np.uint32)


@dataclass
class _Pool:
    """The draws from one pass that have yet to be tried."""

    weighed: Weighed
    draws: Indices
    n_drawn: int = 0
    n_rejected: int = 0


class CircuitEngine(ExactEngine):
    """Takes losses on single variables; a longer condition costs a new compilation."""

    takes_linear = True

    def __init__(self, network: Network, meter: Meter) -> None:
        super().__init__(network, meter)
        self._family: Family | None = None
        self._unary, self._long = np.zeros(network.space.n_literals), list[Constraint]()
        self._lent, self._constant = np.zeros_like(self._unary), 0.0
        self._pool: _Pool | None = None
        self._passes = 0

    def restart(self) -> bool:
        return not self._seen  # A linear loss may change in any way.

    def size(self) -> dict[str, int]:
        nodes = int(self._family.costs[0] / 3) if self._family else 0
        return {"nodes": nodes, "bytes": self.n_bytes, "passes": self._passes}

    def _distribution(self, network: Network, rate: float, meter: Meter) -> Distribution:
        family, space = self._catch_up(network, meter), network.space
        losses = self._unary + self._lent
        if network.linear is not None:
            losses[space.start[:-1] + 1] += network.linear
        self._passes += 1
        constant = network.log_constant(rate) - rate * self._constant
        return family.weigh(space, losses, rate, constant, meter)

    def _catch_up(self, network: Network, meter: Meter) -> Family:
        space = network.space
        for constraint in network.ledger.merged(self._seen, network.size):
            cases = [(restrictions(space, cube), pays) for cube, pays in constraint.cases]
            variable, *others = {v for values, _ in cases for v in values} or {0}
            if others:
                self._family = None
                self._long.append(constraint)
                continue
            paid = np.full(space.sizes[variable], constraint.default)
            for values, pays in reversed(cases):
                paid[values.get(variable, slice(None))] = pays
            self._unary[space.span(variable)] += constraint.weight * paid
        self._seen = network.size
        if self._family is None:
            self._family = self._compile(meter)
            stored = isinstance(self._family, CircuitFamily)
            self.n_bytes = int(16 * self._family.costs[0]) if stored else 0
            meter.reserve(self.n_bytes, "circuit")
        return self._family

    def _compile(self, meter: Meter) -> Family:
        if not self._long:
            return self.support.compiled(meter)
        weighted = compile_weighted(Network.of(self.support, self._long), 1.0, meter)
        # A compiler may put some of the loss on the literals, or in the constant.
        self._lent = weighted.losses
        self._constant = self.support.log_scale - weighted.given_constant
        return CircuitFamily(weighted.circuit)

    def draw(
        self,
        network: Network,
        rate: float,
        stops: Ints,
        out: Indices,
        source: Source,
        meter: Meter,
        ahead: Floats | None = None,
    ) -> int:
        """Draw as any engine does; row i of `ahead` is the linear loss that follows draw i."""
        if network.linear is None or stops.item(0) != stops.item(-1):
            return super().draw(
                network, rate, stops if ahead is None else stops[:1], out, source, meter
            )
        network, done = network._replace(size=stops.item(0)), 0
        losses = _NO_LOSSES if ahead is None else ahead
        while not done:
            meter.check_time()
            pool = self._filled_pool(network, rate, source, meter)
            since = np.subtract(network.linear, pool.weighed.linear)  # type: ignore[arg-type]
            done, used = _accept(pool.draws, since, losses, rate, out[: len(stops)], source)
            pool.draws, pool.n_rejected = pool.draws[used:], pool.n_rejected + used - done
        return done

    def _filled_pool(self, network: Network, rate: float, source: Source, meter: Meter) -> _Pool:
        """Return some draws from the last pass, or from a new one if that no longer pays."""
        pass_cost, draw_cost = self._catch_up(network, meter).costs
        worth, last, pool = (pass_cost + _CALL) / draw_cost, self._last, self._pool
        spent = pool and pool.weighed is last and not len(pool.draws) and pool.n_rejected >= worth
        if spent or last is None or (last.size, last.rate) != (network.size, rate):
            self.distribution(network, rate, meter)
        assert self._last is not None
        if pool is None or pool.weighed is not self._last:
            pool = self._pool = _Pool(self._last, _NO_DRAWS)
        if not len(pool.draws):
            # Pools grow from one draw, so that a pass that serves one round draws just once.
            useful = max(worth / 2, pool.n_drawn - pool.n_rejected)
            size = max(1, int(min(4 * pool.n_drawn, useful, _SLICE / draw_cost)))
            pool.draws = np.empty((size, len(network.space.variables)), np.uint32)
            pool.weighed.distribution.draw(pool.draws, source)
            pool.n_drawn += size
        return pool


@kernel
def _accept(
    pool: Indices, since: Floats, ahead: Floats, rate: float, out: Indices, source: Source
) -> tuple[int, int]:
    """Fill `out` from the pool by rejection; return how many rows were filled, and used."""
    done = used = 0
    while done < len(out) and used < len(pool):
        excess = 0.0
        for variable in range(len(since)):
            excess += since[variable] * pool[used, variable] - min(since[variable], 0.0)
        if uniform(source) < np.exp(-rate * excess):
            for variable in range(len(since)):
                out[done, variable] = pool[used, variable]
                since[variable] += ahead[done, variable] if len(ahead) else 0.0
            done += 1
        used += 1
    return done, used
