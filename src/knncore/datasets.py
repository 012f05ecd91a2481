"""Small problems for teaching: eight houses, and two classes whose Bayes error is known."""

from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, i0e
from sklearn.utils import Bunch, check_array, check_random_state, check_scalar

__all__ = ["GEOMETRIES", "TwoClassProblem", "load_houses"]

type Floats = NDArray[np.float64]


def load_houses(*, return_X_y: bool = False) -> Bunch | tuple[Floats, NDArray[np.str_]]:
    """Return eight made-up houses, few enough to check every distance by hand.

    Parameters
    ----------
    return_X_y : bool, default=False
        Return only ``(data, target)``.

    Returns
    -------
    Bunch
        ``data`` (8 x 2) and its ``feature_names``; ``target``, the area to classify ("Sub" for
        suburban, "Urb" for urban); ``price``, in thousands, for regression; and ``query``
        (1 x 2), a ninth house to predict.

    Examples
    --------
    >>> from knncore.datasets import load_houses
    >>> houses = load_houses()
    >>> houses.feature_names, houses.query.tolist()
    (['sq ft', 'bedrooms'], [[1250.0, 3.0]])
    """
    square_feet = [650, 850, 1100, 1400, 1600, 1900, 2200, 800]
    bedrooms = [2, 2, 3, 3, 4, 4, 5, 2]
    data = np.column_stack([square_feet, bedrooms]).astype(np.float64)
    target = np.array(["Sub", "Sub", "Sub", "Urb", "Urb", "Urb", "Urb", "Sub"])
    if return_X_y:
        return data, target
    return Bunch(
        data=data,
        target=target,
        price=np.array([180.0, 220.0, 280.0, 340.0, 370.0, 430.0, 500.0, 210.0]),
        feature_names=["sq ft", "bedrooms"],
        query=np.array([[1250.0, 3.0]]),
    )


# A class is a random centre plus Gaussian noise. Its density at x is the noise's density at x
# times the mean over centres c of exp((c.x - |c|²/2) / variance). The first factor is common to
# both classes, so each shape supplies only the second, its "tilt", as a logarithm.


class _Blobs:
    """Centres drawn evenly from a few points."""

    def __init__(self, *points: tuple[float, float]) -> None:
        self.points = np.array(points)
        self.reach = float(np.abs(self.points).max())

    def centres(self, uniform: Floats) -> Floats:
        return self.points[(uniform * len(self.points)).astype(np.intp)]

    def log_tilt(self, x: Floats, y: Floats, variance: float) -> Floats:
        terms = [(a * x + b * y - (a * a + b * b) / 2) / variance for a, b in self.points]
        return np.logaddexp.reduce(terms) - np.log(len(terms))


class _Ring:
    """Centres drawn evenly from a circle about the origin."""

    def __init__(self, radius: float) -> None:
        self.reach = radius

    def centres(self, uniform: Floats) -> Floats:
        angle = 2 * np.pi * uniform
        return self.reach * np.column_stack([np.cos(angle), np.sin(angle)])

    def log_tilt(self, x: Floats, y: Floats, variance: float) -> Floats:
        # The mean of exp(z cos(angle)) is the Bessel function I0(z) = exp(z) i0e(z).
        z = self.reach * np.hypot(x, y) / variance
        return z + np.log(i0e(z)) - self.reach**2 / (2 * variance)


_SHAPES: dict[str, tuple[_Blobs | _Ring, ...]] = {
    "gaussian": (_Blobs((-1.2, 0.0)), _Blobs((1.2, 0.0))),
    "xor": (_Blobs((-1.2, -1.2), (1.2, 1.2)), _Blobs((-1.2, 1.2), (1.2, -1.2))),
    "rings": (_Ring(1.0), _Ring(3.4)),
}

GEOMETRIES = tuple(_SHAPES)

# Enough for the midpoint rule to come within 1e-5 of the closed forms for "gaussian" and "xor".
_CELLS_A_SIDE = 300


@dataclass(frozen=True)
class TwoClassProblem:
    """Two equally likely classes in the plane, with a known distribution.

    A point is a centre of its class plus round Gaussian noise.

    Parameters
    ----------
    geometry : {"gaussian", "xor", "rings"}, default="gaussian"
        Where the centres lie.

        - "gaussian": class 0 at (-1.2, 0) and class 1 at (1.2, 0).
        - "xor": at (±1.2, ±1.2), with class 1 where the signs differ.
        - "rings": class 0 on a circle of radius 1 and class 1 on one of radius 3.4.
    overlap : float, default=0.9
        The standard deviation of the noise, from 1e-100 to 1e100.

    Examples
    --------
    >>> from knncore.datasets import TwoClassProblem
    >>> problem = TwoClassProblem("gaussian", overlap=0.9)
    >>> X, y = problem.sample(200, random_state=0)
    >>> X.shape
    (200, 2)
    >>> problem.posterior([[0, 0], [1.2, 0]]).round(3)
    array([0.5  , 0.972])
    >>> round(problem.bayes_error(), 4)
    0.0912
    """

    geometry: str = "gaussian"
    overlap: float = 0.9

    def __post_init__(self) -> None:
        if self.geometry not in GEOMETRIES:
            raise ValueError(f"geometry must be one of {GEOMETRIES}, got {self.geometry!r}.")
        if not (isinstance(self.overlap, Real) and 1e-100 <= float(self.overlap) <= 1e100):
            raise ValueError(
                "overlap is a standard deviation and must be a positive number, from 1e-100 to "
                f"1e100, got {self.overlap!r}."
            )
        object.__setattr__(self, "overlap", float(self.overlap))

    def extent(self, deviations: float = 3.0) -> float:
        """Return half the side of a square about the origin that holds most points.

        Parameters
        ----------
        deviations : float, default=3.0
            How many standard deviations the square reaches past the outermost centre.

        Returns
        -------
        float
        """
        return max(shape.reach for shape in _SHAPES[self.geometry]) + deviations * self.overlap

    def sample(
        self, n: int, random_state: int | np.random.RandomState | np.random.Generator | None = None
    ) -> tuple[Floats, NDArray[np.int64]]:
        """Draw independent points. Each label is a fair coin toss, so class sizes vary.

        Parameters
        ----------
        n : int
            The number of points.
        random_state : int, RandomState, Generator or None, default=None
            An int gives the same points every time.

        Returns
        -------
        X : ndarray of shape (n, 2)
        y : ndarray of shape (n,)
            0 or 1.
        """
        check_scalar(n, "n", Integral, min_val=0)
        if isinstance(random_state, np.random.Generator):
            rng = random_state
        else:
            rng = check_random_state(random_state)
        coin, place = rng.random((2, n))
        y = (coin < 0.5).astype(np.int64)
        X = self.overlap * rng.standard_normal((n, 2))
        for label, shape in enumerate(_SHAPES[self.geometry]):
            X[y == label] += shape.centres(place[y == label])
        return X, y

    def posterior(self, X: ArrayLike) -> Floats:
        """Return P(Y=1 | x) for each row. The Bayes rule predicts 1 where it exceeds one half.

        Parameters
        ----------
        X : array-like of shape (n, 2)

        Returns
        -------
        ndarray of shape (n,)
        """
        points = check_array(X, dtype=np.float64, ensure_min_samples=0, input_name="X")
        if points.shape[1] != 2:
            raise ValueError(f"X must have 2 columns, as points in the plane, got {points.shape}.")
        zero, one = self._log_tilts(points[:, 0], points[:, 1])
        return expit(one - zero)

    def bayes_error(self) -> float:
        """Return the lowest expected error of any rule: the integral of min over y of P(Y=y, x).

        Returns
        -------
        float
            From 0 to 0.5, within 1e-5.
        """
        # Mirroring either axis keeps or swaps the classes, so one quadrant is a quarter of it.
        step = self.extent(deviations=6) / _CELLS_A_SIDE
        x = (np.arange(_CELLS_A_SIDE) + 0.5) * step
        y = x[:, np.newaxis]
        variance = self.overlap**2
        exponent = np.minimum(*self._log_tilts(x, y)) - (x * x + y * y) / (2 * variance)
        smaller_joint = 0.5 * np.exp(exponent) / (2 * np.pi * variance)
        return float(4 * smaller_joint.sum() * step**2)

    def _log_tilts(self, x: Floats, y: Floats) -> list[Floats]:
        return [shape.log_tilt(x, y, self.overlap**2) for shape in _SHAPES[self.geometry]]
