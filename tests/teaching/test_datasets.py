import numpy as np
import pytest
from scipy.stats import multivariate_normal, norm, rice

from knncore.datasets import GEOMETRIES, TwoClassProblem, load_houses

OVERLAPS = [0.01, 0.3, 0.9, 2.5, 50]


def test_the_houses():
    houses = load_houses()
    assert houses.data[:, 0].tolist() == [650, 850, 1100, 1400, 1600, 1900, 2200, 800]
    assert houses.data[:, 1].tolist() == [2, 2, 3, 3, 4, 4, 5, 2]
    assert " ".join(houses.target) == "Sub Sub Sub Urb Urb Urb Urb Sub"
    assert houses.price.tolist() == [180, 220, 280, 340, 370, 430, 500, 210]
    X, y = load_houses(return_X_y=True)
    assert np.array_equal(X, houses.data) and np.array_equal(y, houses.target)


@pytest.mark.parametrize("overlap", OVERLAPS)
def test_bayes_error_equals_the_closed_forms(overlap):
    crossing = norm.cdf(-1.2 / overlap)
    assert TwoClassProblem("gaussian", overlap).bayes_error() == pytest.approx(crossing, abs=1e-5)
    one_axis_only = 2 * crossing * (1 - crossing)
    assert TwoClassProblem("xor", overlap).bayes_error() == pytest.approx(one_axis_only, abs=1e-5)


@pytest.mark.parametrize("overlap", OVERLAPS)
def test_bayes_error_of_rings_equals_the_best_radius_threshold(overlap):
    radii = np.linspace(0, 3.4 + 3 * overlap, 2000)
    inner, outer = (rice(radius / overlap, scale=overlap) for radius in (1, 3.4))
    best = np.min(1 - inner.cdf(radii) + outer.cdf(radii)) / 2
    assert TwoClassProblem("rings", overlap).bayes_error() == pytest.approx(best, abs=1e-5)


@pytest.mark.parametrize("geometry", GEOMETRIES)
@pytest.mark.parametrize("overlap", [0.6, 0.9, 2.5])
def test_samples_agree_with_the_posterior_and_the_bayes_error(geometry, overlap):
    problem = TwoClassProblem(geometry, overlap)
    X, y = problem.sample(200_000, random_state=0)
    posterior = problem.posterior(X)
    assert y.mean() == pytest.approx(0.5, abs=0.004)
    assert np.mean((posterior > 0.5) != y) == pytest.approx(problem.bayes_error(), abs=0.004)
    for fifth in np.split(np.argsort(posterior), 5):
        assert y[fifth].mean() == pytest.approx(posterior[fifth].mean(), abs=0.01)


def test_posterior_is_bayes_theorem():
    X = np.random.default_rng(0).normal(size=(50, 2))

    def density(*centres):
        return sum(multivariate_normal(centre, 0.9**2).pdf(X) for centre in centres)

    zero, one = density((1.2, 1.2), (-1.2, -1.2)), density((1.2, -1.2), (-1.2, 1.2))
    assert TwoClassProblem("xor").posterior(X) == pytest.approx(one / (zero + one))


@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_posterior_holds_where_both_densities_underflow(geometry):
    assert TwoClassProblem(geometry, 0.05).posterior([[1e6, -1e6]]).tolist() == [1]


@pytest.mark.parametrize("seeded", [int, np.random.RandomState, np.random.default_rng])
def test_a_seed_fixes_the_sample(seeded):
    first, again, other = (TwoClassProblem().sample(9, seeded(seed))[0] for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


@pytest.mark.parametrize("overlap", [0, -1, np.nan, np.inf, "0.9", None])
def test_a_bad_overlap_is_refused(overlap):
    with pytest.raises(ValueError, match=r"overlap .* positive number"):
        TwoClassProblem("xor", overlap)


def test_other_bad_input_is_refused():
    with pytest.raises(ValueError, match="geometry must be one of"):
        TwoClassProblem("moons")
    with pytest.raises(ValueError, match="n == -1"):
        TwoClassProblem().sample(-1)
    with pytest.raises(ValueError, match="2 columns"):
        TwoClassProblem().posterior([[1, 2, 3]])
    with pytest.raises(ValueError, match="NaN"):
        TwoClassProblem().posterior([[1, np.nan]])
