"""Features and tests as JSON, in the words of the data."""

from itertools import pairwise
from typing import Any

from hedge.classes.features import Feature, Features
from hedge.classes.fields import Fields
from hedge.classes.inference import MAX_VALUES
from hedge.classes.values import to_data


def features_data(features: Features) -> dict[str, Any]:
    """Return the features, and the columns of the table that they came from."""
    described = [
        {"name": f.name, "cuts": to_data(list(f.cuts))}
        if f.cuts
        else {"name": f.name, "values": to_data(list(f.values)), "declared": f.declared}
        for f in features
    ]
    return {"features": described, "columns": list(features.header)}


def read_features(fields: Fields) -> Features:
    """Return what `features_data` wrote."""
    features, columns = list(map(_read_feature, fields.parts("features"))), fields.texts("columns")
    names = {feature.name for feature in features}
    fields.check(len(names) == len(features), "features", "named differently")
    fields.check(names <= set(columns), "features", "among the columns")
    return Features(features, columns)


def _read_feature(fields: Fields) -> Feature:
    if "cuts" not in fields:
        values = tuple(fields.values("values"))
        distinct = 0 < len(values) == len(set(values) - {None}) <= MAX_VALUES
        fields.check(distinct, "values", f"from 1 to {MAX_VALUES:,} different values")
        return Feature(fields.text("name"), values, (), fields.flag("declared"))
    cuts = tuple(fields.values("cuts"))
    numbers = 0 < len(cuts) < 2**15 and all(type(c) in (int, float) and c == c for c in cuts)
    fields.check(numbers and all(a < b for a, b in pairwise(cuts)), "cuts", "rising numbers")
    return Feature(fields.text("name"), cuts=cuts)


def comparison_data(feature: Feature, low: int, high: int, outside: bool) -> dict[str, Any]:
    """Return a test of a feature's codes in terms of its values."""
    if not feature.cuts:
        return {"feature": feature.name, "equals": to_data(feature.values[low])}
    data: dict[str, Any] = {"feature": feature.name}
    data |= {"above": to_data(feature.cuts[low - 1])} if low else {}
    data |= {"at_most": to_data(feature.cuts[high])} if high < len(feature.cuts) else {}
    return data | ({"outside": True} if outside else {})


def read_comparison(fields: Fields, features: Features) -> tuple[int, int, int, bool]:
    """Return the feature, the lowest and highest code, and whether a test passes outside them."""
    index = features.number[fields.choice("feature", features.number)]
    feature = features[index]

    def place(name: str, among: tuple[Any, ...]) -> int:
        fields.check(fields.value(name) in among, name, f"listed for {feature.name!r} in features")
        return among.index(fields.value(name))

    if not feature.cuts:
        return index, (code := place("equals", feature.values)), code, False
    low = place("above", feature.cuts) + 1 if "above" in fields else 0
    high = place("at_most", feature.cuts) if "at_most" in fields or not low else len(feature.cuts)
    outside = "outside" in fields and fields.flag("outside")
    fields.check(low <= high, "above", "less than at_most")
    fields.check(not outside or 0 < low <= high < len(feature.cuts), "outside", "of two bounds")
    return index, low, high, outside
