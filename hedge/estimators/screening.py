"""The choice of features, which is made from the data before Hedge starts."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from hedge.classes.features import Codes, Feature, Features
from hedge.compiler.jit import Ints


def usable_features(
    columns: Mapping[str, Any], cuts: Mapping[str, Any], usual_cuts: Any, *, warn: bool
) -> list[Feature]:
    """Return a feature for each column that can be one; an identifier, for example, cannot."""
    features = []
    for name, cells in columns.items():
        try:
            if not (feature := Feature.infer(name, cells, cuts.get(name, usual_cuts))).arity:
                raise ValueError("It is empty.")
            features.append(feature)
        except (TypeError, ValueError) as error:
            if warn:
                warnings.warn(f"Column {name!r} is left out. {error}", stacklevel=2)
    return features


def strongest(
    features: list[Feature], columns: Mapping[str, Any], labels: Ints, max_tests: int
) -> list[Feature]:
    """Return the features that say most about the labels, with at most `max_tests` comparisons."""
    sizes = np.array([2 * len(feature.cuts) or feature.arity for feature in features])
    if sizes.sum() <= max_tests:
        return features
    codes = Features(features).rows(columns)
    scores = [_evidence(codes[:, i], feature, labels) for i, feature in enumerate(features)]
    kept, room = list[int](), max_tests
    for index in np.argsort(np.negative(scores), kind="stable").tolist():
        if sizes[index] <= room or not kept:
            kept.append(index)
            room -= sizes[index]
    return [features[index] for index in sorted(kept)]


def _evidence(codes: Codes, feature: Feature, labels: Ints) -> float:
    """Return the greatest chi-square statistic between one test of a feature and the labels."""
    n_labels = int(labels.max()) + 1
    cells = (codes.astype(np.int64) + 1) * n_labels + labels
    counts = np.bincount(cells, minlength=(feature.arity + 1) * n_labels).reshape(-1, n_labels)
    passed = counts[1:].cumsum(axis=0) if feature.cuts else counts[1:]
    share, totals = passed.sum(axis=1, keepdims=True) / len(labels), counts.sum(axis=0)
    variance = np.maximum(share * (1 - share) * totals, 1e-9)
    return float(((passed - share * totals) ** 2 / variance).sum(axis=1).max())
