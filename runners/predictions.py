"""Baselines for property prediction."""

import gzip
import statistics
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from runners.base import Assignment, Runner, baseline, require
from runners.features import element_fractions, structure_features
from scoring import limits
from scoring.errors import InputError
from scoring.kinds.predictions import has_training, training_labels

NEIGHBOURS = 5


def write_predictions(assignment: Assignment, ids: Sequence[str], predicted: np.ndarray) -> None:
    table = pd.DataFrame(
        predicted, pd.Index(ids, name="id"), [f"pred_{column}" for column in assignment.task.properties]
    )
    content, name = table.to_csv(lineterminator="\n").encode(), "predictions.csv"
    if len(content) > limits.REPOSITORY_FILE_BYTES:
        content, name = gzip.compress(content, 6, mtime=0), f"{name}.gz"
    (assignment.folder / name).write_bytes(content)


def train_mean(assignment: Assignment) -> None:
    _constant(assignment, np.mean, float)


def commonest_class(assignment: Assignment) -> None:
    _constant(assignment, statistics.mode, object)


def _constant(assignment: Assignment, summary: Callable[[np.ndarray], Any], dtype: type) -> None:
    """One value for each property, from the training split or from the other folds."""
    if not has_training(assignment.task, assignment.data):
        raise InputError(f"The task {assignment.task.id} has no training data, which this method needs.")
    predicted: np.ndarray = np.empty((len(assignment.test.ids), len(assignment.task.properties)), dtype)
    for column, key in enumerate(assignment.task.properties):
        for is_tested, labels in training_labels(assignment.task, assignment.data, key):
            predicted[is_tested, column] = summary(labels)
    write_predictions(assignment, assignment.test.ids, predicted)


def composition_knn(assignment: Assignment) -> None:
    from scipy.spatial.distance import cdist

    train, labels = element_fractions(assignment.train), assignment.labels(assignment.train)
    predicted = []
    for chunk in np.array_split(element_fractions(assignment.test), 1 + len(assignment.test.ids) // 500):
        distances = cdist(chunk, train, "sqeuclidean").round(9)
        # Ties are common. Taking all of them makes the result the same on every machine.
        near = distances <= np.sort(distances, axis=1)[:, :NEIGHBOURS][:, [-1]]
        predicted.append(near @ labels / near.sum(axis=1, keepdims=True))
    write_predictions(assignment, assignment.test.ids, np.concatenate(predicted).round(6))


def boosted_predictions(assignment: Assignment, features: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Fit the train split's `features`, and predict each property for `queries`, within the range seen in training."""
    require("sklearn", "scikit-learn", "baselines")
    from sklearn.ensemble import HistGradientBoostingRegressor

    columns = []
    for labels in assignment.labels(assignment.train).T:
        model = HistGradientBoostingRegressor(
            max_iter=1500, learning_rate=0.05, max_features=0.3, early_stopping=False, random_state=assignment.seed
        )
        columns.append(model.fit(features, labels).predict(queries).clip(labels.min(), labels.max()))
    return np.column_stack(columns)


def site_boosting(assignment: Assignment) -> None:
    predicted = boosted_predictions(
        assignment, structure_features(assignment.train), structure_features(assignment.test)
    )
    write_predictions(assignment, assignment.test.ids, predicted.round(6))


RUNNERS = (
    Runner(
        "train-mean",
        baseline("Mean of the train split", "Predicts the mean of the training labels for every material."),
        {"property_prediction": train_mean},
    ),
    Runner(
        "commonest-class",
        baseline("Commonest class", "Predicts the commonest class of the training labels for every material."),
        {"classification": commonest_class},
    ),
    Runner(
        "composition-knn",
        baseline(
            "Nearest compositions",
            f"The mean label of the {NEIGHBOURS} training materials with the nearest element fractions, and of all "
            "that tie with them. It cannot see which element sits on which site.",
        ),
        {"property_prediction": composition_knn},
        accepts=lambda task: not task.folds,
    ),
    Runner(
        "site-boosting",
        baseline(
            "Site-aware gradient boosting",
            "Gradient-boosted trees on tabulated properties of the elements on the A, B and X sites, the cell's "
            "size and the distances between the sites.",
        ),
        {"property_prediction": site_boosting},
        seeds=(0, 1, 2),
        accepts=lambda task: not task.folds,
    ),
)
