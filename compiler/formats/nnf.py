"""Reading the circuits that c2d, Dsharp and d4 write."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from hedge.compiler.circuits.circuit import FALSE, TRUE
from hedge.compiler.formats.lines import Lines
from hedge.compiler.formats.smoothing import Nnf

D4_KINDS = ("o", "a", "t", "f")


def _statements(lines: Lines) -> Iterator[list[str]]:
    return (words for words in lines if words[0][0] != "c")


def read_c2d(lines: Lines) -> Nnf:
    """Return the circuit of a file with a node a line, children first and the root last."""
    statements, nodes, unused = _statements(lines), list[int](), set[int]()
    header = lines.integers(next(statements)[1:])
    if len(header) != 3:
        raise lines.error("the header is not 'nnf NODES EDGES VARIABLES'.")
    lines.check_variables(header[2])
    nnf = Nnf(header[2])
    for kind, *words in statements:
        skip = {"L": 0, "A": 1, "O": 2}.get(kind)
        numbers = [] if skip is None else lines.integers(words)
        if kind == "L" and len(numbers) == 1:
            if not 0 < (variable := abs(numbers[0])) <= header[2]:
                raise lines.error(f"there is no variable {variable}; the last is {header[2]}.")
            node = nnf.literal(numbers[0])
        elif skip and numbers[skip - 1 : skip] == [len(numbers) - skip]:
            if absent := [child for child in numbers[skip:] if not 0 <= child < len(nodes)]:
                raise lines.error(f"there is no node {absent[0]} before this one.")
            node = nnf.join(kind == "A", [nodes[child] for child in numbers[skip:]], lines.number)
            unused.difference_update(numbers[skip:])
        else:
            raise lines.error(
                "a node is 'L LITERAL', 'A N CHILDREN' or 'O VARIABLE N CHILDREN', with N children."
            )
        unused.add(len(nodes))
        nodes.append(node)
    lines.check_total("nodes", len(nodes), max(header[0], 1))
    if lines.ends_in_mid_line and len(unused) > 1:
        raise lines.error(
            f"node {min(unused)} is not used and the last line has no line break. "
            "The file looks cut short; if it is whole, add the break."
        )
    return nnf.rooted(nodes[-1])


class _D4Node(NamedTuple):
    kind: str
    line: int
    arcs: list[tuple[int, list[int], int]]  # The child, the literals on the way, and the line.


def read_d4(lines: Lines, n_variables: int) -> Nnf:
    """Return the circuit of a file of nodes, and of arcs that carry literals."""
    graph, nodes, nnf = _d4_graph(lines, n_variables), dict[int, int](), Nnf(n_variables)
    children = {name: [arc[0] for arc in node.arcs] for name, node in graph.items()}
    try:
        order = list(TopologicalSorter(children).static_order())
    except CycleError as error:
        name = error.args[1][0]
        raise lines.error(f"node {name} is its own descendant.", graph[name].line) from None
    for name in order:
        kind, line, arcs = graph[name]
        terms = [
            nnf.join(True, [*map(nnf.literal, labels), nodes[child]], number)
            for child, labels, number in arcs
        ]
        constant = {"t": TRUE, "f": FALSE}.get(kind)
        nodes[name] = nnf.join(kind == "a", terms, line) if constant is None else constant
    return nnf.rooted(nodes[_d4_root(lines, graph)])


def _d4_graph(lines: Lines, n_variables: int) -> dict[int, _D4Node]:
    graph, arcs = dict[int, _D4Node](), []
    for words in _statements(lines):
        declares = words[0] in D4_KINDS
        numbers = lines.integers(words[declares:])
        if (
            numbers[-1:] != [0]
            or 0 in numbers[:-1]
            or (len(words) != 3 if declares else len(words) < 3)
        ):
            raise lines.error("a line is 'KIND NODE 0' or 'PARENT CHILD LITERALS 0'.")
        if not declares:
            lines.check_literals(numbers[2:], n_variables)
            arcs.append((numbers, lines.number))
        elif graph.setdefault(numbers[0], _D4Node(words[0], lines.number, [])).line != lines.number:
            raise lines.error(f"node {numbers[0]} is declared twice.")
    for (parent, child, *labels, _), line in arcs:
        if parent not in graph or child not in graph:
            raise lines.error(f"there is no node {child if parent in graph else parent}.", line)
        if graph[parent].kind in "tf":
            raise lines.error(f"node {parent} is a constant, and cannot have children.", line)
        graph[parent].arcs.append((child, labels, line))
    return graph


def _d4_root(lines: Lines, graph: dict[int, _D4Node]) -> int:
    """Return the root. There is no header, so only loose ends show that a file is cut short."""
    used = {child for node in graph.values() for child, _, _ in node.arcs}
    inner = [name for name, node in graph.items() if node.kind in "oa"]
    roots = [name for name in inner or graph if name not in used]
    for name in [name for name in inner if not graph[name].arcs] + roots[1:]:
        missing = "parent" if graph[name].arcs or not inner else "children"
        raise lines.error(
            f"node {name} has no {missing}; the file looks cut short.", graph[name].line
        )
    return roots[0]
