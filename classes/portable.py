"""dd functions as plain data, since they cannot be pickled or saved as they are."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from hedge.compiler.diagrams.bdd import Function, bottom_up, new_manager
from hedge.compiler.logic import Cardinality, Formula

Node = Sequence[int]  # A variable's index, and the nodes for when it is false and true.


def nodes_of(function: Function) -> tuple[list[str], list[Node], int]:
    """Return the variables in order, the nodes from number 2 on (0 is false), and the root."""
    manager = function.bdd
    names = sorted(manager.vars, key=manager.level_of_var)
    numbers, nodes = {manager.false: 0, manager.true: 1}, list[Node]()
    for node, low, high in bottom_up(function):
        nodes.append((manager.level_of_var(node.var), numbers[low], numbers[high]))
        numbers[node] = len(numbers)
    return names, nodes, numbers[function]


def function_of(names: Sequence[str], nodes: Sequence[Node], root: int) -> Function:
    """Return the function that `nodes_of` described, in a manager of its own."""
    manager = new_manager()
    manager.declare(*names)
    functions = [manager.false, manager.true]
    for variable, low, high in nodes:
        functions.append(manager.ite(manager.var(names[variable]), functions[high], functions[low]))
    return functions[root]


class _Pickled:
    """Turns back into a dd function when it is unpickled or deep-copied."""

    def __init__(self, function: Function) -> None:
        self._arguments = nodes_of(function)

    def __reduce__(self) -> tuple[Any, ...]:
        return function_of, self._arguments


def _portable(formula: Formula) -> Formula:
    if type(formula) in (list, tuple):
        return type(formula)(map(_portable, formula))
    if isinstance(formula, Cardinality):
        return replace(formula, items=_portable(formula.items))
    return _Pickled(formula) if hasattr(formula, "negated") else formula


class PortableFormulas:
    """Lets a class whose hard constraints hold dd functions be pickled and deep-copied."""

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        return state | ({"hard": _portable(state["hard"])} if "hard" in state else {})
