"""A round on a fixed circuit, against PySDD and KLay. All contenders get the same circuit.

Our round is ln Z, every marginal and one draw. The peers' is ln Z and the marginals: they do not
draw. KLay runs on JAX in single precision, at its best batch size, and is timed per item. We
take the rounds as one batch too (`Compiled.evaluate`), and `singly`, with a call for each query.
"""

import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from hedge.benchmarks import formulas
from hedge.benchmarks.case import Case, Contenders, Result, Settings
from hedge.benchmarks.d4 import compile_with_d4
from hedge.compiler.budget import Budget, Meter
from hedge.compiler.circuits.batches import evaluate_each
from hedge.compiler.circuits.circuit import FALSE, TRUE, Circuit
from hedge.compiler.circuits.weighted import WeightedCircuit
from hedge.compiler.cnf import Cnf
from hedge.compiler.files import read_text
from hedge.compiler.formats.dimacs import read_dimacs
from hedge.compiler.formats.lines import Lines
from hedge.compiler.formats.reading import booleans, numbered, parse_problem
from hedge.compiler.formats.smoothing import Nnf, smoothed
from hedge.compiler.jit import Floats, Source

_ROUNDS = 128
_BATCHES = (1, 16, 128)
_BY_D4 = ("berkeleydb.dimacs", "busybox*", "automotive01*", "mc2022_track2_007*", "logistics.a.cnf")
_BY_PYSDD = ("axTLS.dimacs", "flat50-1.cnf", "mc2022_track2_047.cnf")


def cases(settings: Settings) -> Iterator[Case]:
    """Yield formulas as d4 compiles them, which only KLay takes, and as PySDD does."""
    grid = partial(_grid, 5 if settings.quick else 9)
    yield Case("SDD of a grid's independent sets", partial(_by_pysdd, grid), tolerance=1e-3)
    for maker, compiled, patterns in (("SDD", _by_pysdd, _BY_PYSDD), ("d4", _by_d4, _BY_D4)):
        for pattern in () if settings.quick else patterns:
            for path in settings.files(f"cnf/{pattern}"):
                prepare = partial(compiled, partial(_read, path))
                yield Case(f"{maker} of {path.name}", prepare, seconds=90, tolerance=1e-3)


def _grid(side: int) -> Cnf:
    return formulas.independent_sets(side, 1.0, np.random.default_rng(0))


def _read(path: Path) -> Cnf:
    return read_dimacs(Lines(read_text(path), path.name)).cnf


def _losses(n_variables: int) -> Floats:
    return np.random.default_rng(0).normal(size=(_ROUNDS, n_variables))


def _by_d4(formula: Callable[[], Cnf]) -> Contenders:
    cnf, meter = formula(), Meter(Budget())
    text, losses = compile_with_d4(cnf.n_variables, cnf.clauses()).text, _losses(cnf.n_variables)
    circuit = parse_problem(Lines(text, "d4"), meter, cnf.n_variables).family(meter).circuit(meter)

    def load(target: Any) -> Any:
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder) / "circuit.nnf").write_text(text)
            return target.add_d4_from_file(str(path))

    return {**_ours(circuit, losses), "KLay": _klay(load, losses)}


def _by_pysdd(formula: Callable[[], Cnf]) -> Contenders:
    from pysdd.sdd import SddManager

    cnf = formula()
    manager = SddManager(cnf.n_variables, auto_gc_and_minimize=True)
    root, losses = manager.true(), _losses(cnf.n_variables)
    for clause in sorted(cnf.clauses(), key=lambda clause: max(map(abs, clause))):
        either = manager.false()
        for literal in clause:
            either |= manager.literal(literal)
        root &= either
    manager.auto_gc_and_minimize_off()
    return {
        **_ours(_from_sdd(root, cnf.n_variables), losses),
        "PySDD": partial(_pysdd, root, losses),
        "KLay": _klay(lambda target: target.add_sdd(root), losses),
    }


def _from_sdd(root: Any, n_variables: int) -> Circuit:
    nnf = Nnf(n_variables)

    @cache
    def convert(node: Any) -> int:
        if node.is_decision():
            terms = [nnf.join(True, [*map(convert, pair)]) for pair in node.elements()]
            return nnf.join(False, terms)
        if node.is_literal():
            return nnf.literal(node.literal)
        return TRUE if node.is_true() else FALSE

    space = booleans(numbered(n_variables))
    return smoothed(nnf.rooted(convert(root)), space, Lines("", "SDD"), Meter(Budget()))


def _result(log_partition: float, marginals: Any, seconds: float, **facts: int) -> Result:
    """The answer is from the last round, and depends on every marginal."""
    checksum = float(np.square(marginals).sum() + log_partition)
    return Result(checksum, _ROUNDS, seconds, facts)


def _ours(circuit: Circuit, losses: Floats) -> Contenders:
    def batch() -> Result:
        rng, start = np.random.default_rng(0), perf_counter()
        base = WeightedCircuit(circuit, circuit.space, np.zeros(circuit.space.n_literals), 1.0, 0.0)
        log_partitions, marginals, _ = evaluate_each(base, losses, Source.of(rng))
        seconds = perf_counter() - start
        return _result(log_partitions[-1], marginals[-1], seconds, size=circuit.n_edges)

    return {"hedge": batch, "hedge, singly": partial(_singly, circuit, losses)}


def _singly(circuit: Circuit, losses: Floats) -> Result:
    space, rng = circuit.space, np.random.default_rng(0)
    source, by_literal = Source.of(rng), np.zeros(space.n_literals)
    draw, start = np.empty((1, losses.shape[1]), np.uint32), perf_counter()
    for row in losses:
        by_literal[1::2] = row
        weighted = WeightedCircuit(circuit, space, by_literal, 1.0, 0.0)
        log_partition, marginals = weighted.log_partition(), weighted.marginals()
        weighted.draw(draw, source)
    return _result(log_partition, marginals[1::2], perf_counter() - start)


def _pysdd(root: Any, losses: Floats) -> Result:
    counter, n = root.wmc(log_mode=True), losses.shape[1]
    weights, start = np.zeros(2 * n), perf_counter()  # For the literals -n to -1, then 1 to n.
    for row in losses:
        weights[n:] = -row
        counter.set_literal_weights_from_array(weights)
        log_partition = counter.propagate()
        marginals = np.exp([counter.literal_pr(variable) for variable in range(1, n + 1)])
    return _result(log_partition, marginals, perf_counter() - start, size=root.size())


def _klay(load: Callable[[Any], Any], losses: Floats) -> Callable[[], Result]:
    @cache
    def compiled() -> Any:
        import jax
        import klay

        circuit = klay.Circuit()
        circuit.set_root(load(circuit))
        layers = circuit.to_jax_function("log")

        def log_partition(logits: Any) -> Any:
            # Each variable's two weights sum to 1, since KLay's circuits are not smooth.
            true, false = jax.nn.log_sigmoid(logits), jax.nn.log_sigmoid(-logits)
            return layers(true, false)[0] - false.sum()

        function = jax.jit(jax.vmap(jax.value_and_grad(log_partition)))
        for size in _BATCHES:
            np.asarray(function(-losses[:size].astype(np.float32))[1])
        return function

    def run(size: int) -> Result:
        function, start = compiled(), perf_counter()
        for batch in -losses.astype(np.float32).reshape(-1, size, losses.shape[1]):
            log_partitions, marginals = map(np.asarray, function(batch))
        return _result(log_partitions[-1], marginals[-1], perf_counter() - start, batch=size)

    return lambda: min(map(run, _BATCHES), key=lambda result: result.seconds or 0.0)
