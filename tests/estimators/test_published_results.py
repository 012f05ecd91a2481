"""Results that others published on real data. KNNCORE_DATA names the folder of the data sets."""

import os
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from knncore import KNeighborsClassifier, NearestNeighbors

pytestmark = pytest.mark.skipif(not os.getenv("KNNCORE_DATA"), reason="KNNCORE_DATA isn't set")


def load(name):
    with np.load(Path(os.environ["KNNCORE_DATA"], f"{name}.npz")) as arrays:
        return dict(arrays)


def accuracies(data):
    """Percent correct for k = 1 to 11."""
    models = (KNeighborsClassifier(k).fit(data["X"], data["y"]) for k in range(1, 12))
    return np.array([100 * model.score(data["X_test"], data["y_test"]) for model in models])


def test_optdigits_as_in_its_uci_description():
    published = [98.00, 97.38, 97.83, 97.61, 97.89, 97.77, 97.66, 97.66, 97.72, 97.55, 97.89]
    assert accuracies(load("optdigits")).round(2).tolist() == published


def test_pendigits_to_within_one_tied_row():
    published = [97.74, 97.37, 97.80, 97.66, 97.60, 97.57, 97.54, 97.54, 97.46, 97.48, 97.34]
    data = load("pendigits")
    assert_allclose(accuracies(data), published, rtol=0, atol=100 / len(data["y_test"]) + 0.005)


def test_the_training_error_of_the_elemstatlearn_mixture():
    data = load("esl_mixture")
    predicted = KNeighborsClassifier(15).fit(data["X"], data["y"]).predict(data["X"])
    assert np.mean(predicted != data["y"]) == 0.155


def test_flanns_sift_neighbours_up_to_ties():
    data = load("sift_flann")
    truth = data["gt_indices"]
    distances, _ = NearestNeighbors().fit(data["X"]).kneighbors(data["X_test"], truth.shape[1])
    gaps = data["X"][truth].astype(float) - data["X_test"][:, None]
    assert_array_equal(distances, np.sqrt((gaps**2).sum(axis=2)))


def test_flanns_brief_neighbours_up_to_ties():
    data = load("brief100k")
    X, queries = (np.unpackbits(data[name], axis=1).view(bool) for name in ("X", "X_test"))
    model = NearestNeighbors(metric="hamming").fit(X)
    distances, indices = model.kneighbors(queries, data["gt_indices"].shape[1])
    assert_array_equal(distances * 256, data["gt_distances"])
    assert_array_equal((X[indices] != queries[:, None]).sum(axis=2), data["gt_distances"])
