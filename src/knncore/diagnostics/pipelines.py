"""Reaching the estimator at the end of a pipeline."""

from typing import Any

from sklearn.pipeline import Pipeline


def split_pipeline(model: Any, kinds: Any = object, expected: str = "") -> tuple[list[Any], Any]:
    """Return the earlier steps, if any, and the final estimator, which must be one of `kinds`."""
    steps: list[Any] = []
    while isinstance(model, Pipeline):
        *earlier, model = (step for _, step in model.steps)
        steps += [step for step in earlier if step is not None and not isinstance(step, str)]
    if not isinstance(model, kinds):
        raise TypeError(
            f"Expected knncore's {expected}, or a pipeline that ends in one. "
            f"Got {type(model).__module__}.{type(model).__name__}."
        )
    return steps, model


def is_sampler(step: Any) -> bool:
    """Return whether the step is one of imbalanced-learn's, which act during `fit` alone."""
    return hasattr(step, "fit_resample")


def transformed(steps: list[Any], X: Any) -> Any:
    """Return queries as the final estimator gets them."""
    for step in steps:
        if not is_sampler(step):
            X = step.transform(X)
    return X
