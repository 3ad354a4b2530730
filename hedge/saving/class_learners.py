"""Learners over a hypothesis class, and their circuits, in a file."""

from typing import Any, NamedTuple

import numpy as np

from hedge.active import ActiveLearner
from hedge.classes.base import HypothesisClass
from hedge.classes.fields import Fields
from hedge.compiler.budget import Budget, Meter
from hedge.compiler.circuits.weighted import WeightedCircuit
from hedge.compiler.network import Network
from hedge.compiler.solver import size_for
from hedge.history import Block, History, Observed
from hedge.leader import ClassLeader
from hedge.learner import Hedge
from hedge.queries import Compiled
from hedge.rates import Progress, Schedule
from hedge.saving.circuits import circuit_data, read_circuit
from hedge.saving.constraints import ledger_data, read_ledger, read_support, support_data
from hedge.saving.hypotheses import Kind, class_data, read_class
from hedge.saving.settings import (
    budget_data,
    generator_data,
    read_budget,
    read_generator,
    read_schedule,
    schedule_data,
)
from hedge.state import ClassLearner

_HEAVIEST = 1e250  # A total loss.


class Passed(NamedTuple):
    """What the caller of `load` passed."""

    cls: Any
    rate: Schedule | None
    budget: Budget | None

    @property
    def meter(self) -> Meter:
        """A meter for compiling the hard constraints."""
        return Meter(self.budget or Budget())


def pace_data(schedule: Schedule, rate: float, progress: Progress) -> dict[str, Any]:
    """Return the next round's rate, and what settles the later ones."""
    return {
        "schedule": schedule_data(schedule),
        "rate": rate,
        "log_hypotheses": progress.log_size,
        "largest_range": progress.peak,
        "squared_ranges": progress.squares,
        "mixability_gap": progress.gap,
    }


def read_pace(fields: Fields, passed: Passed) -> tuple[Schedule, float, Progress]:
    """Return what `pace_data` wrote."""
    totals = (fields.number(n, 0) for n in ("largest_range", "squared_ranges", "mixability_gap"))
    progress = Progress(fields.number("log_hypotheses", 0.5, 1e6), *totals)
    return read_schedule(fields.part("schedule"), passed.rate), fields.number("rate", 0), progress


def _network_data(cls: HypothesisClass, network: Network, engine: str = "auto") -> dict[str, Any]:
    support = network.support
    restricted = bool(support.hard or support.notes or support.fence)
    restricted &= support is not vars(cls).get("_support")
    return {
        "class": class_data(cls, compiled=engine != "maxsat"),
        "restrictions": support_data(support) if restricted else None,
        "constraints": ledger_data(network.ledger, network.size, network.space),
        "shared_loss": network.offset,
        "item_losses": network.linear,
    }


def _read_network(
    fields: Fields, passed: Passed, engine: str = "auto"
) -> tuple[HypothesisClass, Network]:
    meter = passed.meter
    cls = read_class(fields.part("class"), passed.cls, meter)
    ledger = read_ledger(fields.part("constraints"), cls.space)
    support = cls.uncompiled(meter) if engine == "maxsat" else cls.support(meter)
    if "restrictions" in fields:
        support = read_support(fields.part("restrictions"), support, meter)
    fields.check(size_for(engine, support, meter), "class", "satisfiable, with its restrictions")
    return cls, Network(support, ledger, len(ledger.weight), *_read_losses(fields, cls))


def _read_losses(fields: Fields, cls: HypothesisClass) -> tuple[float, Any]:
    shape, limits = (len(cls.variables),), (-_HEAVIEST, _HEAVIEST)
    linear = fields.array("item_losses", "float64", shape, *limits) if cls.linear else None
    return fields.number("shared_loss", *limits), linear


def _learner_data(learner: ClassLearner) -> dict[str, Any]:
    history = learner.history
    start, *blocks = history.blocks
    return _network_data(learner.cls, history.network, learner.engine) | {
        "engine": learner.engine,
        "budget": budget_data(learner.budget),
        "class_weight": np.array(learner._class_weight) if learner._class_weight else None,
        "loss_range": learner._loss_range,
        "discount": history.discount,
        "window": history.window,
        "generator": generator_data(learner._rng),
        **pace_data(history.schedule, history.rate, history.progress),
        "rounds": history.rounds,
        "start": _block_data(start),
        "window_parts": list(map(_block_data, blocks)),
    }


def _block_data(block: Block) -> dict[str, Any]:
    return dict(zip(("rounds", "constraints", "shared_loss", "item_losses"), block, strict=True))


def _read_history(
    fields: Fields, cls: HypothesisClass, network: Network, passed: Passed
) -> History:
    window = fields.whole("window", 1) if "window" in fields else None
    blocks = tuple(
        Block(part.whole("rounds"), part.whole("constraints"), *_read_losses(part, cls))
        for part in (fields.part("start"), *fields.parts("window_parts"))
    )
    rounds = fields.whole("rounds")
    kept, size = sum(block.rounds for block in blocks), sum(block.size for block in blocks)
    if window:
        fits = size == network.size and kept <= min(rounds, window) and not blocks[0].rounds
    else:
        fits = size <= network.size and len(blocks) == 1
    fields.check(fits, "window_parts", "the rounds and constraints that count")
    schedule, rate, progress = read_pace(fields, passed)
    fields.check(rate > 0, "rate", "above 0")
    forgotten = rounds - kept if window else 0
    _check_product(fields, rate, network.ledger.weight, network.linear)
    discount = fields.number("discount", 0, 1)
    return History(schedule, window, network, progress, rate, rounds, forgotten, blocks, discount)


def _check_product(fields: Fields, rate: float, *losses: Any) -> None:
    total = sum(float(np.abs(own).sum()) for own in losses if own is not None)
    fields.check(rate * total < 1e300, "rate", "such that it times the losses is finite")


def _restored(kind: Any, fields: Fields, passed: Passed, **options: Any) -> Any:
    """Return a learner made by its constructor, which checks the options, with its history."""
    cls, network = _read_network(fields, passed, fields.text("engine"))
    history = _read_history(fields, cls, network, passed)
    if "class_weight" in fields:
        options["class_weight"] = dict(enumerate(fields.array("class_weight", "float64", (2,))))
    learner = kind(
        cls,
        seed=read_generator(fields.part("generator")),
        engine=fields.text("engine"),
        window=history.window,
        loss_range=fields.value("loss_range"),
        discount=history.discount,
        **options,
    )
    # The saved limits are for queries: one too small for loading must not lock the file.
    learner._restore(history, passed.budget or read_budget(fields.part("budget")))
    return learner


def _hedge_data(learner: Hedge) -> dict[str, Any]:
    n_totals, usual_cost, guess, risky = learner.history.observed
    observed = {
        "total_costs": n_totals,
        "usual_cost": usual_cost,
        "guessed_losses": guess if np.ndim(guess) else None,
        "must_explore": risky,
    }
    return _learner_data(learner) | {"explore": learner._explore, "observed": observed}


def _read_hedge(fields: Fields, passed: Passed) -> Hedge:
    learner: Hedge = _restored(Hedge, fields, passed, explore=fields.value("explore"))
    seen, shape = fields.part("observed"), (len(learner.cls.variables),)
    guess = seen.array("guessed_losses", "float64", shape) if "guessed_losses" in seen else 0.0
    observed = Observed(
        seen.whole("total_costs"), seen.number("usual_cost"), guess, seen.flag("must_explore")
    )
    learner._restore(learner.history._replace(observed=observed), learner.budget)
    return learner


def _compiled_data(compiled: Compiled) -> dict[str, Any]:
    weighted = compiled._weighted
    return _network_data(compiled.cls, compiled.network) | {
        "circuit": circuit_data(weighted.circuit),
        "value_losses": weighted.losses.astype(np.float64),
        "rate": weighted.rate,
        "log_constant": weighted.given_constant,
        "generator": generator_data(compiled._rng),
    }


def _read_compiled(fields: Fields, passed: Passed) -> Compiled:
    cls, network = _read_network(fields, passed)
    space, rate = cls.space, fields.number("rate", 1e-300)
    circuit = read_circuit(fields.part("circuit"), space)
    losses = fields.array("value_losses", "float64", (space.n_literals,), -_HEAVIEST, _HEAVIEST)
    _check_product(fields, rate, circuit.costs, losses)
    whole = circuit.count(space.allowed) == network.support.count(passed.meter)
    fields.check(whole, "circuit", "one with as many hypotheses as the class")
    weighted = WeightedCircuit(circuit, space, losses, rate, fields.number("log_constant"))
    return Compiled(cls, network, weighted, read_generator(fields.part("generator")))


KINDS = {
    "hedge": Kind(Hedge, _hedge_data, _read_hedge),
    "active learner": Kind(
        ActiveLearner,
        lambda learner: _learner_data(learner) | {"committee": learner.committee},
        lambda f, passed: _restored(ActiveLearner, f, passed, committee=f.whole("committee", 2)),
    ),
    "leader": Kind(
        ClassLeader,
        lambda learner: _learner_data(learner) | {"perturbed": learner.perturbed},
        lambda f, passed: _restored(ClassLeader, f, passed, perturbed=f.flag("perturbed")),
    ),
    "circuit": Kind(Compiled, _compiled_data, _read_compiled),
}
