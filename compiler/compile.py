"""A whole network as one circuit."""

from collections.abc import Callable

from hedge.compiler.budget import Meter
from hedge.compiler.circuits.weighted import WeightedCircuit
from hedge.compiler.clausal import compile_weighted
from hedge.compiler.diagrams.engine import DiagramEngine, weighted
from hedge.compiler.network import Network


def _by_diagram(network: Network, rate: float, meter: Meter) -> WeightedCircuit:
    return DiagramEngine(network, meter).circuit(network, rate, meter)


def _by_bdd(network: Network, rate: float, meter: Meter) -> WeightedCircuit:
    layers = network.support.layers(meter, network.ledger.merged(0, network.size))
    return weighted(layers.plus_linear(network.linear, meter), network, rate)


FORMS: dict[str, Callable[[Network, float, Meter], WeightedCircuit]] = {
    "diagram": _by_diagram,
    "bdd": _by_bdd,
    "ddnnf": compile_weighted,
}


def compile_network(network: Network, rate: float, form: str, meter: Meter) -> WeightedCircuit:
    """Return the distribution of `network` at `rate` as a circuit, by way of `form`."""
    if form not in FORMS:
        raise ValueError(f"form is {form!r}; pass one of {list(FORMS)}.")
    return FORMS[form](network, rate, meter)
