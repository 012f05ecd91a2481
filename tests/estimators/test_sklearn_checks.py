import inspect

import pytest
import sklearn.impute
import sklearn.neighbors
from sklearn.utils.estimator_checks import parametrize_with_checks

import knncore
import knncore.estimators

ESTIMATORS = [
    knncore.KNeighborsClassifier(),
    knncore.KNeighborsRegressor(),
    knncore.NearestNeighbors(),
    # The checks of weights predict rows with nothing in reach, which by default is an error.
    knncore.RadiusNeighborsClassifier(outlier_label="most_frequent"),
    knncore.RadiusNeighborsRegressor(),
    knncore.KNeighborsTransformer(),
    knncore.RadiusNeighborsTransformer(),
    knncore.LocalOutlierFactor(),
    knncore.LocalOutlierFactor(novelty=True),
    knncore.KNNImputer(),
]


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(ESTIMATORS)
def test_scikit_learn_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "name", [name for name in knncore.estimators.__all__ if not name.endswith(("S", "SE", "Tree"))]
)
def test_signatures_are_scikit_learns_plus_keywords(name):
    module = sklearn.impute if name == "KNNImputer" else sklearn.neighbors
    theirs, ours = (
        [(p.name, p.kind, repr(p.default)) for p in inspect.signature(f).parameters.values()]
        for f in (getattr(module, name), getattr(knncore, name))
    )
    assert ours[: len(theirs)] == theirs
    assert all(kind == inspect.Parameter.KEYWORD_ONLY for _, kind, _ in ours[len(theirs) :])
