"""Baselines for representation."""

from typing import Any

import numpy as np
from pymatgen.core import Element

from runners.base import Assignment, Runner, baseline, require
from runners.features import element_descriptors, element_fractions, structure_features

DIMENSIONS = 8


def write_latents(assignment: Assignment, **vectors: np.ndarray) -> None:
    arrays: dict[str, Any] = {"test_ids": np.array(assignment.test.ids), "train_ids": np.array(assignment.train.ids)}
    arrays |= {name: values.astype(np.float32) if values.itemsize > 4 else values for name, values in vectors.items()}
    np.savez_compressed(assignment.folder / "latents.npz", **arrays)


def random_latents(assignment: Assignment) -> None:
    generator = np.random.default_rng(assignment.seed)
    profiles = np.unique(assignment.labels(assignment.test).round(8), axis=0, return_inverse=True)[1].ravel()

    def draw(rows: int) -> np.ndarray:
        return generator.normal(size=(rows, DIMENSIONS)).round(2)  # two decimals keep the file small

    structure, train_structure = draw(len(assignment.test.ids)), draw(len(assignment.train.ids))
    write_latents(
        assignment, structure=structure, train_structure=train_structure, property=draw(len(profiles))[profiles]
    )


def composition_latents(assignment: Assignment) -> None:
    train, test = element_fractions(assignment.train), element_fractions(assignment.test)
    present = np.flatnonzero(train.any(axis=0) | test.any(axis=0))
    descriptors = np.array([element_descriptors(Element.from_Z(number).symbol) for number in present])
    train, test = train[:, present] @ descriptors, test[:, present] @ descriptors
    mean, scale = train.mean(axis=0), train.std(axis=0) + 1e-9
    write_latents(assignment, structure=(test - mean) / scale, train_structure=(train - mean) / scale)


def kernel_cca(assignment: Assignment) -> None:
    require("sklearn", "scikit-learn", "baselines")
    from sklearn.cross_decomposition import PLSSVD
    from sklearn.decomposition import PCA
    from sklearn.kernel_approximation import Nystroem
    from sklearn.pipeline import Pipeline, make_pipeline
    from sklearn.preprocessing import StandardScaler

    def tower(landmarks: int, gamma: float | None, kept: int) -> Pipeline:
        kernel = Nystroem(
            gamma=gamma, n_components=min(landmarks, len(assignment.train.ids)), random_state=assignment.seed
        )
        whitening = PCA(min(kept, len(assignment.train.ids) // 2), whiten=True, svd_solver="covariance_eigh")
        return make_pipeline(StandardScaler(), kernel, whitening)

    structures, properties = tower(3000, None, 2000), tower(300, 0.5, 2 * DIMENSIONS)
    train = structures.fit_transform(structure_features(assignment.train))
    # The singular vectors of the cross-covariance of two whitened views are their canonical directions.
    cca = PLSSVD(DIMENSIONS, scale=False).fit(train, properties.fit_transform(assignment.labels(assignment.train)))
    test = structures.transform(structure_features(assignment.test))
    structure, property_latents = cca.transform(test, properties.transform(assignment.labels(assignment.test)))
    write_latents(assignment, structure=structure, property=property_latents, train_structure=cca.transform(train))


RUNNERS = (
    Runner(
        "random-latents",
        baseline(
            "Random latents",
            f"A random vector of {DIMENSIONS} numbers for each structure and for each property profile: chance level.",
            trained=False,
        ),
        {"representation": random_latents},
        seeds=(0, 1, 2),
    ),
    Runner(
        "composition-latents",
        baseline(
            "Composition descriptors",
            "The standardised mean of ten tabulated properties over a material's atoms. It has no property latents, "
            "so it gets the probe metrics only.",
        ),
        {"representation": composition_latents},
    ),
    Runner(
        "kernel-cca",
        baseline(
            "Kernel CCA",
            f"Canonical correlation analysis, in {DIMENSIONS} dimensions, between Gaussian-kernel features of the "
            "structure (the elements on each site, and the distances between them) and of the properties.",
        ),
        {"representation": kernel_cca},
        seeds=(0, 1, 2),
    ),
)
