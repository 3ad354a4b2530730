"""What learners and circuits get besides their own work: `save`, and a notebook's view."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from hedge.classes.base import HypothesisClass
from hedge.classes.notebook import facts_html
from hedge.compiler.files import FilePath
from hedge.compiler.jit import Floats
from hedge.compiler.network import Network

_SHOWN_WEIGHTS = 8


class Kept:
    """Something that can be saved, and that shows in a notebook without asking an engine."""

    def save(self, path: FilePath) -> None:
        """Write a file for `hedge.load`, replacing any old one in one step.

        The file holds what amounts to the rows that were learned from.
        """
        from hedge.saving import save

        save(self, path)

    def _facts(self: Any) -> dict[str, object]:
        """Return what a notebook shows, by label."""
        return {"rounds": self.rounds}

    def _repr_html_(self) -> str:
        return facts_html(type(self).__name__, self._facts())


def network_facts(cls: HypothesisClass, network: Network) -> dict[str, object]:
    """Return what a notebook shows of a network."""
    facts: dict[str, object] = {"class": repr(cls), "variables": len(cls.variables)}
    facts |= {} if cls.linear else {"weighted constraints": network.size}
    return facts | ({"hard constraints": "\n".join(n)} if (n := network.support.notes) else {})


def weight_facts(weights: Floats, names: Iterable[Any]) -> dict[str, object]:
    """Return what a notebook shows of a vector of weights."""
    labels, order = list(names), np.argsort(-np.abs(weights), kind="stable")[:_SHOWN_WEIGHTS]
    return {"largest weights": "\n".join(f"{labels[i]}: {weights[i]:.4g}" for i in order)}
