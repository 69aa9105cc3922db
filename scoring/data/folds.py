"""Drawing the folds of cross-validation. RandomState's stream is frozen, so no NumPy version can change them."""

from collections.abc import Sequence

import numpy as np


def shuffled_folds(size: int, count: int, seed: int) -> np.ndarray:
    """The fold of each row, as scikit-learn's `KFold(count, shuffle=True, random_state=seed)` gives it."""
    folds = np.empty(size, int)
    for fold, rows in enumerate(np.array_split(np.random.RandomState(seed).permutation(size), count)):
        folds[rows] = fold
    return folds


def stratified_folds(classes: Sequence[str], count: int, seed: int) -> np.ndarray:
    """The same for `StratifiedKFold`, which gives each fold its share of each class."""
    numbers = {name: number for number, name in enumerate(dict.fromkeys(classes))}
    encoded = np.array([numbers[name] for name in classes])
    shares = np.array([np.bincount(np.sort(encoded)[fold::count], minlength=len(numbers)) for fold in range(count)])
    generator = np.random.RandomState(seed)
    folds = np.empty(len(encoded), int)
    for number in numbers.values():
        folds[encoded == number] = generator.permutation(np.arange(count).repeat(shares[:, number]))
    return folds
