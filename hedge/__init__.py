"""Exact Hedge over exponentially many hypotheses, by knowledge compilation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hedge.active import ActiveLearner as ActiveLearner
    from hedge.advice import FixedShare as FixedShare
    from hedge.advice import Forecaster as Forecaster
    from hedge.circuit_plot import plot_circuit as plot_circuit
    from hedge.compiler.budget import Budget as Budget
    from hedge.compiler.budget import BudgetExceeded as BudgetExceeded
    from hedge.compiler.distribution import Unsatisfiable as Unsatisfiable
    from hedge.density import DensityHedge as DensityHedge
    from hedge.descent import ball as ball
    from hedge.descent import box as box
    from hedge.descent import simplex as simplex
    from hedge.graph_files import read_graph as read_graph
    from hedge.leader import FollowTheLeader as FollowTheLeader
    from hedge.learner import Hedge as Hedge
    from hedge.linear import OGD as OGD
    from hedge.linear import Perceptron as Perceptron
    from hedge.offpolicy import off_policy as off_policy
    from hedge.plots import plot_posteriors as plot_posteriors
    from hedge.plots import plot_regret as plot_regret
    from hedge.plots import plot_size as plot_size
    from hedge.queries import Bounds as Bounds
    from hedge.queries import Compiled as Compiled
    from hedge.saving import load as load
    from hedge.tables import read_table as read_table
    from hedge.trace import Trace as Trace

# Names are imported on first use, since numba takes a while and `hedge --help` needs none.
_HOMES = {
    "ActiveLearner": "active",
    "Bounds": "queries",
    "Budget": "compiler.budget",
    "BudgetExceeded": "compiler.budget",
    "Compiled": "queries",
    "DensityHedge": "density",
    "FixedShare": "advice",
    "FollowTheLeader": "leader",
    "Forecaster": "advice",
    "Hedge": "learner",
    "OGD": "linear",
    "Perceptron": "linear",
    "Trace": "trace",
    "Unsatisfiable": "compiler.distribution",
    "ball": "descent",
    "box": "descent",
    "load": "saving",
    "off_policy": "offpolicy",
    "plot_circuit": "circuit_plot",
    "plot_posteriors": "plots",
    "plot_regret": "plots",
    "plot_size": "plots",
    "read_graph": "graph_files",
    "read_table": "tables",
    "simplex": "descent",
}
__all__ = list(_HOMES)
_MODULES = (
    "benchmarks",
    "classes",
    "compiler",
    "density",
    "environments",
    "rates",
    "research",
    "testing",
)


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"hedge.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'hedge' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"hedge.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted([*_HOMES, *_MODULES])
