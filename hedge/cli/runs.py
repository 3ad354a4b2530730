"""What `hedge learn` keeps with a learner."""

from typing import Any, NamedTuple

import numpy as np

from hedge.classes import Rule
from hedge.classes.base import Stream
from hedge.classes.fields import Fields
from hedge.classes.values import to_data
from hedge.cli.labels import Labels
from hedge.compiler.budget import Budget
from hedge.compiler.files import FilePath
from hedge.compiler.jit import Floats, Ints
from hedge.history import History
from hedge.learner import Hedge
from hedge.saving import load_with_run, save
from hedge.trace import Trace


class Run(NamedTuple):
    """The rounds of one `hedge learn`, and of those that it resumed."""

    labels: Labels
    options: dict[str, Any]  # Those that the first command settled.
    rule: Rule
    skipped: int
    losses: Floats
    rates: Floats
    sizes: Ints

    def save(self, learner: Hedge, path: FilePath) -> None:
        """Write it with its learner."""
        options = {name: to_data(value) for name, value in self.options.items()}
        own = {"labels": self.labels.data(), "options": options, "rule": self.rule.to_dict()}
        save(learner, path, self._asdict() | own)


def load_run(path: FilePath, budget: Budget) -> tuple[Any, Run | None]:
    """Return a saved learner, and its run if `hedge learn` saved it."""
    return load_with_run(path, _read_run, budget)


def _read_run(fields: Fields, learner: Any) -> Run:
    rules = type(learner) is Hedge and hasattr(learner.cls, "features")
    whole = rules and learner.rounds == learner.network.size > 0
    fields.check(whole, "losses", "those of Hedge over rules")
    rule, options = Rule.from_dict(fields.part("rule").data), fields.part("options")
    fields.check(rule.features == learner.cls.features, "rule", "over the class's features")
    shape = (learner.rounds,)
    return Run(
        Labels.read(fields.part("labels")),
        {name: options.value(name) for name in options.data},
        rule,
        fields.whole("skipped"),
        fields.array("losses", "float64", shape, 0),
        fields.array("rates", "float64", shape, 1e-300),
        fields.array("sizes", "int64", shape, 0),
    )


def whole_trace(learner: Hedge, earlier: Run, latest: Trace) -> Trace:
    """Return the trace of all the rounds, as if one command had played them."""
    after, cls, n = learner.history, learner.cls, learner.rounds
    stream = Stream.of(learner.network.ledger.part(0, n))
    before = History.start(after.schedule, None, after.network._replace(size=0), cls.count())
    losses, rates, sizes = (
        np.append(getattr(earlier, name), getattr(latest, name))
        for name in ("losses", "rates", "sizes")
    )
    context = cls, stream, before, after, learner.engine, learner.budget
    return Trace(losses, np.zeros(n), rates, sizes, *context)
