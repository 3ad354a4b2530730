"""The circuit engine: compile once, and reweigh each round.

At an unchanged rate, a draw from an old pass is accepted with probability
exp(-rate * the loss since), that loss being shifted variable by variable to be non-negative.
A new pass is made when rejections have cost as much as one.
"""

import numpy as np

from hedge.compiler.budget import Meter
from hedge.compiler.clausal import compile_weighted
from hedge.compiler.constraints import Constraint
from hedge.compiler.distribution import Distribution
from hedge.compiler.engine import ExactEngine
from hedge.compiler.family import CircuitFamily, Family
from hedge.compiler.jit import Floats, Indices, Ints, Source, kernel, uniform
from hedge.compiler.network import Network

_CALL = 30_000  # Nanoseconds of Python around a pass.
_NO_LOSSES = np.zeros((0, 0))


class CircuitEngine(ExactEngine):
    """Takes losses on single variables; a longer condition costs a new compilation."""

    takes_linear = True

    def __init__(self, network: Network, meter: Meter) -> None:
        super().__init__(network, meter)
        self._family: Family | None = None
        self._unary, self._long = np.zeros(network.space.n_literals), list[Constraint]()
        self._lent, self._constant = np.zeros_like(self._unary), 0.0
        self._pool = np.zeros((0, len(network.space.variables)), np.uint32)
        self._pooled: Distribution | None = None  # The pass that the pool was drawn from.
        self._drawn = self._rejected = self._passes = 0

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
            cases = [(space.inside(space.cube(cube)), pays) for cube, pays in constraint.cases]
            read = {int(v) for inside, _ in cases for v in space.owner[~inside]} or {0}
            if len(read) > 1:
                self._family = None
                self._long.append(constraint)
                continue
            span, paid = space.span(read.pop()), np.array(constraint.default)
            for inside, pays in reversed(cases):
                paid = np.where(inside[span], pays, paid)
            self._unary[span] += constraint.weight * paid
        self._seen = network.size
        if self._family is None:
            self._family = self._compile(meter)
            self.n_bytes = (
                int(16 * self._family.costs[0]) if isinstance(self._family, CircuitFamily) else 0
            )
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
        while not done:
            meter.check_time()
            since = self._old_pass(network, rate, source, meter)
            losses = _NO_LOSSES if ahead is None else ahead
            done, used = _accept(self._pool, since, losses, rate, out[: len(stops)], source)
            self._pool, self._rejected = self._pool[used:], self._rejected + used - done
        return done

    def _old_pass(self, network: Network, rate: float, source: Source, meter: Meter) -> Floats:
        """Fill the pool with draws from a pass that still pays; return the loss since that pass."""
        pass_cost, draw_cost = self._catch_up(network, meter).costs
        worth = (pass_cost + _CALL) / draw_cost
        last = self._last
        if (
            last is None
            or (last.size, last.rate) != (network.size, rate)
            or (
                last.distribution is self._pooled
                and not len(self._pool)
                and self._rejected >= worth
            )
        ):
            self.distribution(network, rate, meter)
        assert self._last is not None
        if self._last.distribution is not self._pooled:
            self._pooled, self._pool = self._last.distribution, self._pool[:0]
            self._drawn = self._rejected = 0
        if not len(self._pool):
            # Pools double, so that a pass that serves one round draws just once.
            size = int(
                max(
                    1,
                    min(
                        4 * self._drawn,
                        max(worth / 2, self._drawn - self._rejected),
                        1e7 / draw_cost,
                    ),
                )
            )
            self._pool = np.empty((size, self._pool.shape[1]), np.uint32)
            self._last.distribution.draw(self._pool, source)
            self._drawn += size
        since: Floats = np.subtract(network.linear, self._last.linear)  # type: ignore[arg-type]
        return since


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
