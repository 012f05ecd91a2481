"""Classify scikit-learn's handwritten digits, and time knncore beside scikit-learn."""

from timeit import repeat

from sklearn import neighbors
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from knncore import KNeighborsClassifier

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)

model = KNeighborsClassifier(n_neighbors=5).fit(X_train, y_train)
print(f"Accuracy on {len(y_test)} held-out digits: {model.score(X_test, y_test):.1%}")

query = X_test[:1]
print(f"\nThe first is a {y_test[0]}, predicted as {model.predict(query)[0]}. Its neighbours:")
distances, indices = model.kneighbors(query)
for distance, row in zip(distances[0], indices[0], strict=True):
    print(f"  row {row:4}  digit {y_train[row]}  distance {distance:.2f}")


def milliseconds(estimator):
    runs = repeat(lambda: estimator.fit(X_train, y_train).predict(X_test), number=1, repeat=20)
    return 1000 * min(runs)


ours, theirs = milliseconds(model), milliseconds(neighbors.KNeighborsClassifier(n_neighbors=5))
print(f"\nFit and predict: knncore {ours:.2f} ms, scikit-learn {theirs:.2f} ms", end=" ")
print(f"({theirs / ours:.1f}x)")
