"""What each constructor parameter may be."""

from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import DistanceMetric


class ParameterError(ValueError, TypeError):
    """A parameter has the wrong type or value. Like scikit-learn's error, it is both kinds."""


class Rule(NamedTuple):
    """A test of a parameter's value, and the words for what passes it."""

    accepts: Callable[[Any], Any]
    expected: str


def one_of(*options: str) -> Rule:
    """Return the rule for a choice among strings."""
    expected = "one of " + ", ".join(map(repr, options))
    return Rule(lambda value: isinstance(value, str) and value in options, expected)


def either(*rules: Rule) -> Rule:
    """Return the rule that passes what any of `rules` passes."""
    expected = " or ".join(rule.expected for rule in rules)
    return Rule(lambda value: any(rule.accepts(value) for rule in rules), expected)


NONE = Rule(lambda value: value is None, "None")
CALLABLE = Rule(callable, "a callable")
FLAG = Rule(lambda value: isinstance(value, bool | np.bool_), "True or False")
COUNT = Rule(lambda value: isinstance(value, Integral) and int(value) >= 1, "an integer >= 1")

RULES: dict[str, Rule] = {
    "n_neighbors": either(COUNT, NONE),
    "radius": Rule(lambda r: r is None or (isinstance(r, Real) and float(r) >= 0), "a number >= 0"),
    "algorithm": one_of("auto", "kd_tree", "ball_tree", "brute"),
    "leaf_size": COUNT,
    "metric": Rule(
        lambda metric: isinstance(metric, str | DistanceMetric) or callable(metric),
        "a name in VALID_METRICS, a callable or a DistanceMetric",
    ),
    "p": Rule(lambda p: p is None or (isinstance(p, Real) and float(p) > 0), "a number > 0"),
    "metric_params": Rule(lambda value: value is None or isinstance(value, Mapping), "a dict"),
    "n_jobs": Rule(
        lambda n: n is None or (isinstance(n, Integral) and n != 0), "None or a non-zero integer"
    ),
    "weights": either(one_of("uniform", "distance"), CALLABLE, NONE),
    "class_weight": either(
        NONE,
        one_of("balanced"),
        Rule(lambda value: isinstance(value, Mapping | list), "a dict, or one dict per output"),
    ),
    "vote_ties": one_of("first_class", "nearest"),
    "mode": one_of("distance", "connectivity"),
}


def check_parameters(owner: str, values: Mapping[str, Any], rules: Mapping[str, Rule]) -> None:
    """Raise `ParameterError` for the first of `values` that breaks its rule."""
    for name, value in values.items():
        if name in rules and not rules[name].accepts(value):
            raise ParameterError(
                f"The {name!r} parameter of {owner} must be {rules[name].expected}. "
                f"Got {value!r} instead."
            )
