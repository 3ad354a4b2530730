"""Hard constraints as users write them: formulas, cardinalities and dd functions.

An *atom* is a variable's name (it is not at its first value), ``name = value``, or one of the
class's own atoms. In a formula, an atom that is not a plain word goes in double quotes.
"""

import re
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hedge.compiler.constraints import Constraint, describe
from hedge.compiler.diagrams.bdd import Encoding, Function, bottom_up, new_manager
from hedge.compiler.space import Cube, Space, some, whole_number

Atoms = Mapping[str, Sequence[Cube]]
"""Further atoms by name; each holds inside any of its cubes."""

Formula = Any
"""A string, a `Cardinality`, a hard `Constraint`, a dd function, or a list of these (all hold)."""

TOKEN = re.compile(r'"((?:[^"]|"")*)"|([^\W\d]\w*)')
KEYWORDS = {"and": "&", "or": "|", "not": "~", "true": "TRUE", "false": "FALSE", "ite": "ite"}
_PARSER = threading.Lock()  # dd has one parser for the whole process.


@dataclass(frozen=True)
class Cardinality:
    """Between `least` and `most` of `items`, each an atom or a formula, hold."""

    least: int
    most: int
    items: tuple[Formula, ...]


def at_most(k: int, items: Iterable[Formula]) -> Cardinality:
    """Return the constraint that at most `k` of `items` hold."""
    return Cardinality(0, whole_number("k", k), _listed(items))


def at_least(k: int, items: Iterable[Formula]) -> Cardinality:
    """Return the constraint that at least `k` of `items` hold."""
    listed = _listed(items)
    return Cardinality(whole_number("k", k), len(listed), listed)


def exactly(k: int, items: Iterable[Formula]) -> Cardinality:
    """Return the constraint that exactly `k` of `items` hold."""
    return Cardinality(whole_number("k", k), k, _listed(items))


def _listed(items: Iterable[Formula]) -> tuple[Formula, ...]:
    if isinstance(items, str):
        raise TypeError(f"items is the string {items!r}; pass a list of atoms or formulas.")
    return tuple(items)


def formula_text(formula: Formula, space: Space) -> str:
    """Return a one-line description of `formula`."""
    if isinstance(formula, Constraint):
        return f"never: {describe(formula, space)}"
    if isinstance(formula, Cardinality):
        items = ", ".join(formula_text(item, space) for item in formula.items)
        return f"{formula.least} to {formula.most} of: {items}"
    if isinstance(formula, list | tuple):
        return "; ".join(formula_text(part, space) for part in formula)
    if isinstance(formula, str):
        return " ".join(formula.split())
    return f"a BDD over {', '.join(sorted(formula.support))}"


class Translator:
    """Turns formulas into functions of an encoding."""

    def __init__(self, encoding: Encoding, atoms: Atoms) -> None:
        self.encoding, self.manager, space = encoding, encoding.manager, encoding.space
        self.atoms: dict[str, Sequence[Cube]] = {}
        for variable in space.variables:
            name, domain = variable.name, variable.domain
            self.atoms |= {f"{name} = {value}": [{name: [value]}] for value in domain}
        self.atoms |= {v.name: [{v.name: list(v.domain[1:])}] for v in space.variables}
        self.atoms |= atoms
        self._scratch = new_manager()  # For parsing.

    def function(self, formula: Formula) -> Function:
        """Return the function that holds where `formula` does."""
        if isinstance(formula, Constraint):
            return ~self.encoding.paid(formula)
        if isinstance(formula, Cardinality):
            return self._cardinality(formula)
        if isinstance(formula, list | tuple):
            return self.encoding.conjunction(map(self.function, formula))
        if isinstance(formula, str):
            return self._atom(formula) if formula in self.atoms else self._parsed(formula)
        if hasattr(formula, "negated") and hasattr(formula, "support"):
            return self._copied(formula, {name: self._atom(name) for name in formula.support})
        raise TypeError(
            f"{formula!r} is not a hard constraint; pass a formula as a string, at_most(...), "
            "forbid(...), a dd function, or a list of these."
        )

    def _atom(self, name: str) -> Function:
        if name not in self.atoms:
            known = [variable.name for variable in self.encoding.space.variables]
            raise ValueError(
                f"There is no atom {name!r}. The variables are {some(known)}; "
                "put a name that is not a plain word in double quotes."
            )
        function = self.manager.false
        for cube in self.atoms[name]:
            function |= self.encoding.cube(cube)
        return function

    def _cardinality(self, formula: Cardinality) -> Function:
        items = sorted(map(self.function, formula.items), key=lambda f: -f.level)
        # Counts are told apart only up to the first that settles the answer.
        cap = min(formula.most + 1 if formula.most < len(items) else formula.least, len(items))
        self.encoding.reserve(cap * (len(items) - cap))
        constant = self.manager.false, self.manager.true
        after = [constant[formula.least <= n <= formula.most] for n in range(cap + 1)]
        for item in items:
            self.encoding.meter.check_time()
            after = [
                self.manager.ite(item, after[min(n + 1, cap)], after[n]) for n in range(cap + 1)
            ]
        return after[0]

    def _parsed(self, text: str) -> Function:
        aliases: dict[str, str] = {}

        def alias(match: re.Match[str]) -> str:
            if match[2] and match[2] not in self.atoms and match[2].lower() in KEYWORDS:
                return KEYWORDS[match[2].lower()]
            name = match[2] or match[1].replace('""', '"')
            return aliases.setdefault(name, f" a{len(aliases)} ")

        expression, scratch = TOKEN.sub(alias, text), self._scratch
        self.encoding.meter.check_time()
        meanings = {short.strip(): self._atom(name) for name, short in aliases.items()}
        scratch.declare(*meanings)
        try:
            if "@" in expression:  # dd would read a number after it as a node's address.
                raise ValueError("@")
            with _PARSER:
                parsed = scratch.add_expr(expression)
        except Exception as error:  # dd's parser raises many kinds.
            raise ValueError(
                f"Cannot read the formula {text!r}; use atoms, brackets and ~ & | ^ => <=>."
            ) from error.with_traceback(None)
        return self._copied(parsed, meanings)

    def _copied(self, source: Function, meanings: Mapping[str, Function]) -> Function:
        """Return a function of another manager, with `meanings` in place of its variables."""
        copies = {source.bdd.true: self.manager.true, source.bdd.false: self.manager.false}
        for node, low, high in bottom_up(source):
            copies[node] = self.manager.ite(meanings[node.var], copies[high], copies[low])
        return copies[source]
