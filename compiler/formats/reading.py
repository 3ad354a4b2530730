"""Reading a file of any of the formats, which its first line tells apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hedge.compiler.budget import Meter
from hedge.compiler.circuits.circuit import Circuit
from hedge.compiler.circuits.weighted import WeightedCircuit
from hedge.compiler.clausal import ClauseFamily
from hedge.compiler.cnf import Cnf
from hedge.compiler.ddnnf.driver import Progress
from hedge.compiler.encoding import Encoder
from hedge.compiler.family import CircuitFamily
from hedge.compiler.files import FilePath, plain_suffix, read_text
from hedge.compiler.formats.dimacs import read_dimacs
from hedge.compiler.formats.lines import MAX_VARIABLES, Lines
from hedge.compiler.formats.nnf import D4_KINDS, read_c2d, read_d4
from hedge.compiler.formats.smoothing import Nnf, smoothed
from hedge.compiler.jit import Floats
from hedge.compiler.space import Space, Variable, whole_number


@dataclass(frozen=True, eq=False)
class Problem:
    """Boolean variables, and the clauses or the circuit that they satisfy.

    Attributes
    ----------
    weights
        For each variable, the weights of false and of true; None if there are none.
    soft
        Clauses, each with what is paid when it is false.
    """

    names: Sequence[str]
    hard: Cnf | Circuit
    weights: Floats | None = None
    soft: Sequence[tuple[list[int], float]] = ()

    def family(
        self, meter: Meter, space: Space | None = None, progress: Progress = None
    ) -> CircuitFamily:
        """Return the models, compiled, as assignments of `space`."""
        space = space or booleans(self.names)
        if isinstance(self.hard, Cnf):
            return ClauseFamily(Encoder(space, meter, self.hard), progress)
        return CircuitFamily(Circuit(space, self.hard.costs, self.hard.gates))


def log_weighted_count(circuit: Circuit, log_weights: Floats) -> float:
    """Return ln of the sum, over a circuit's models, of the product of their literals' weights."""
    losses = circuit.space.log_prior - log_weights
    return WeightedCircuit(circuit, circuit.space, losses, 1.0, 0.0).log_partition()


def numbered(n_variables: int) -> list[str]:
    """Return the names of variables that have none."""
    return [f"x{number}" for number in range(1, n_variables + 1)]


def booleans(names: Sequence[str]) -> Space:
    """Return the space of variables with these names, each 0 or 1."""
    return Space([Variable(name, (0, 1)) for name in names])


def checked_size(n_variables: Any) -> int:
    """Return a number of variables that a caller gave."""
    if whole_number("n_variables", n_variables, 1) > MAX_VARIABLES:
        raise ValueError(
            f"There are {n_variables:,} variables; at most {MAX_VARIABLES:,} are supported."
        )
    return int(n_variables)


def read_problem(path: FilePath, meter: Meter, n_variables: int | None = None) -> Problem:
    """Return what a file holds; `n_variables` is for the formats that do not state it."""
    lines = Lines(read_text(path), "standard input" if path == "-" else str(path), meter)
    return parse_problem(lines, meter, n_variables, weighted=plain_suffix(path) == ".wcnf")


def parse_problem(
    lines: Lines, meter: Meter, n_variables: int | None = None, *, weighted: bool = False
) -> Problem:
    """Return what `lines` hold; `weighted` says that they are WCNF, even with no header."""
    n_variables = None if n_variables is None else checked_size(n_variables)
    first = next((words[0] for words in lines if words[0][0] != "c"), "")
    first_line = lines.number
    if first == "nnf":
        problem = _of_circuit(read_c2d(lines), lines, meter)
    elif first in D4_KINDS:
        if n_variables is None:
            raise lines.error(
                "a d4 circuit does not say how many variables it has, and the count depends on "
                "that. Pass n_variables=, or --variables on the command line."
            )
        problem = _of_circuit(read_d4(lines, n_variables), lines, meter)
    elif first == "p" or (first and weighted) or any(words[0] == "h" for words in lines):
        problem = Problem(*read_dimacs(lines, n_variables))
    else:
        raise lines.error(
            "expected a header, 'p cnf VARIABLES CLAUSES' or 'nnf NODES EDGES VARIABLES'. "
            "A WCNF file with neither a header nor a hard clause must be named *.wcnf.",
            first_line,
        )
    if n_variables not in (None, len(problem.names)):
        message = f"the header says {len(problem.names):,} variables, not {n_variables:,}."
        raise lines.error(message, first_line)
    return problem


def _of_circuit(nnf: Nnf, lines: Lines, meter: Meter) -> Problem:
    names = numbered(nnf.n_variables)
    return Problem(names, smoothed(nnf, booleans(names), lines, meter))
