import numpy as np
import pytest
import sklearn
from estimator_reference import tied_problem, within
from numpy.testing import assert_array_equal
from reference import nearest, pairwise
from scipy import sparse

from knncore import (
    BallTree,
    KDTree,
    KNeighborsTransformer,
    NearestNeighbors,
    RadiusNeighborsTransformer,
    kneighbors_graph,
    radius_neighbors_graph,
    sort_graph_by_row_values,
)

DUPLICATES = np.random.default_rng(0).integers(0, 3, (60, 2))


def stored_rows(graph):
    return [row.tolist() for row in np.split(graph.indices, graph.indptr[1:-1])]


def test_a_row_is_left_out_of_its_own_list_by_index():
    X = np.random.default_rng(0).random((20, 3)).repeat(6, axis=0)
    indices = NearestNeighbors(n_neighbors=3).fit(X).kneighbors(return_distance=False)
    assert indices[5].tolist() == [0, 1, 2]


def test_a_returned_distance_as_the_radius_includes_its_row():
    X, Q = np.random.default_rng(0).normal(size=(2, 200, 5))
    model = NearestNeighbors().fit(X)
    distances, indices = model.kneighbors(Q)
    _, found = model.radius_neighbors(Q, distances[:, -1], sort_results=True)
    assert_array_equal(np.stack(found), indices)


@pytest.mark.parametrize("k", [2, 4, 15])
def test_each_row_is_its_own_first_neighbour_among_duplicates(k):
    distances, others = nearest(None, DUPLICATES, k - 1)
    for graph in (
        kneighbors_graph(DUPLICATES, k, mode="distance", include_self=True),
        KNeighborsTransformer(n_neighbors=k - 1).fit_transform(DUPLICATES),
    ):
        assert stored_rows(graph) == np.c_[np.arange(60), others].tolist()
        assert_array_equal(graph.data.reshape(60, k), np.c_[np.zeros(60), distances])


def test_self_comes_first_in_every_chunk_of_a_large_graph():
    X = np.random.default_rng(0).integers(0, 150, (60000, 2))
    others = NearestNeighbors(n_neighbors=3).fit(X).kneighbors(return_distance=False)
    graph = kneighbors_graph(X, 4, include_self=True, n_jobs=2)
    assert_array_equal(graph.indices.reshape(-1, 4), np.c_[np.arange(60000), others])
    graph = radius_neighbors_graph(X, 0, include_self=True, n_jobs=2)
    assert_array_equal(graph.indices[graph.indptr[:-1]], np.arange(60000))
    assert graph.nnz == radius_neighbors_graph(X, 0).nnz + 60000


def test_each_row_is_first_in_its_own_radius_list():
    distances, indices = nearest(None, DUPLICATES, 59)
    others = [
        row[row_distances <= 1] for row, row_distances in zip(indices, distances, strict=True)
    ]
    graph = RadiusNeighborsTransformer().fit_transform(DUPLICATES)
    assert stored_rows(graph) == [[own, *row] for own, row in enumerate(others)]
    graph = radius_neighbors_graph(DUPLICATES, 1, include_self=True)
    assert stored_rows(graph) == [[own, *sorted(row)] for own, row in enumerate(others)]


def test_a_zero_row_under_cosine_holds_itself_at_its_true_distance():
    X = [[1, 0], [1, 1], [2, 1], [0, 0]]
    graph = KNeighborsTransformer(n_neighbors=1, metric="cosine").fit_transform(X)
    assert (stored_rows(graph)[3], graph.data[-2:].tolist()) == ([3, 0], [1, 1])


def test_an_undefined_distance_is_no_edge():
    X = [[np.nan, 1], [1, np.nan], [2, 2]]
    assert stored_rows(kneighbors_graph(X, 2, metric="nan_euclidean")) == [[2], [2], [0, 1]]


def test_graphs_follow_the_sparse_interface():
    assert type(kneighbors_graph(DUPLICATES, 2)) is sparse.csr_matrix
    with sklearn.config_context(sparse_interface="sparray"):
        assert type(kneighbors_graph(DUPLICATES, 2)) is sparse.csr_array


def test_sorting_a_graph_keeps_its_entries():
    graph = sparse.csr_array(np.random.default_rng(0).integers(0, 4, (9, 9)))
    result = sort_graph_by_row_values(graph, copy=True, warn_when_not_sorted=False)
    dense = graph.toarray()
    expected = [[c for c in np.argsort(row, kind="stable") if row[c]] for row in dense]
    assert stored_rows(result) == expected
    assert_array_equal(result.toarray(), dense)


@pytest.mark.parametrize("Tree", [KDTree, BallTree])
def test_trees_equal_the_reference(Tree):
    X, _, Q = tied_problem()
    tree = Tree(X, leaf_size=3)
    assert_array_equal(tree.data, X.astype(float), strict=True)
    assert_array_equal(tree.query(Q, k=7), nearest(Q, X, 7))
    distances, indices = within(Q, X, 2)
    found_indices, found_distances = tree.query_radius(Q, 2, return_distance=True)
    assert_array_equal(np.concatenate(found_indices), np.concatenate(indices))
    assert_array_equal(np.concatenate(found_distances), np.concatenate(distances))
    radii = np.arange(len(Q)) % 4
    counts = (pairwise(Q, X) <= radii[:, None]).sum(axis=1)
    assert_array_equal(tree.query_radius(Q, radii, count_only=True), counts)
    pairs = [(pairwise(Q, X) <= radius).sum() for radius in (3, 0, 1)]
    assert tree.two_point_correlation(Q, [3, 0, 1]).tolist() == pairs
