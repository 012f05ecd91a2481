import numpy as np
import pytest
from sklearn.preprocessing import StandardScaler

from knncore import KDTree, KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors

HOUSES = [(650, 2), (850, 2), (1100, 3), (1400, 3), (1600, 4), (1900, 4), (2200, 5), (800, 2)]
AREAS = ["Sub", "Sub", "Sub", "Urb", "Urb", "Urb", "Urb", "Sub"]
PRICES = [180, 220, 280, 340, 370, 430, 500, 210]
QUERY = [(1250, 3)]


@pytest.mark.parametrize("algorithm", ["auto", "kd_tree", "ball_tree", "brute"])
def test_the_tie_at_150_goes_to_the_lower_index(algorithm):
    distances, indices = NearestNeighbors(algorithm=algorithm).fit(HOUSES).kneighbors(QUERY, 8)
    assert indices.tolist() == [[2, 3, 4, 1, 7, 0, 5, 6]]
    assert distances[0, :2].tolist() == [150, 150]


def test_the_area():
    assert KNeighborsClassifier(1).fit(HOUSES, AREAS).predict(QUERY).tolist() == ["Sub"]
    model = KNeighborsClassifier(3).fit(HOUSES, AREAS)
    assert model.predict(QUERY).tolist() == ["Urb"]
    assert model.predict_proba(QUERY).tolist() == [[1 / 3, 2 / 3]]


@pytest.mark.parametrize(("k", "price"), [(1, 280), (3, 330), (5, 284)])
def test_the_price(k, price):
    assert KNeighborsRegressor(k).fit(HOUSES, PRICES).predict(QUERY).tolist() == [price]


def test_manhattan_gives_the_same_top_three():
    tree = KDTree(HOUSES, metric="manhattan")
    assert tree.query(QUERY, k=3, return_distance=False).tolist() == [[2, 3, 4]]


def test_distances_after_scaling():
    scaler = StandardScaler().fit(HOUSES)
    distances, _ = KDTree(scaler.transform(HOUSES)).query(scaler.transform(QUERY), k=3)
    assert np.round(distances, 4).tolist() == [[0.2871, 0.2871, 1.1620]]
