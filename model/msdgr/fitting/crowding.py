"""Finds the clusters of a reference population, and the directions in which flaws move a global feature."""

import numpy as np

from msdgr.arrays import Floats, Ints, unit
from msdgr.evaluation.population import Population
from msdgr.matching.crowding import Clusters

MOST_CLUSTERS, FEWEST_CLUSTERS, NEAREST, ROUNDS = 400, 40, 3, 12
# A pack ships each cluster's mean. That must describe a group, so smaller clusters are dissolved.
USUAL_PEOPLE, FEWEST_PEOPLE = 12, 10
# Strangers count as alike if they are in the same one of this many groups, along this many axes.
ALIKE_GROUPS, ALIKE_AXES = 16, 12
FAMILIES_A_GROUP = 5  # on average, at least


def _grouped(embeddings: Floats, count: int, fewest: int) -> Floats:
    """Run k-means by the cosine. Return the mean of each group, which has at least `fewest` members."""
    means = embeddings[np.random.default_rng(0).permutation(len(embeddings))[:count]]
    for done in range(ROUNDS + count):
        group = np.unique((embeddings @ unit(means).T).argmax(1), return_inverse=True)[1]
        sizes = np.bincount(group)
        means = np.array([embeddings[group == each].mean(0) for each in range(len(sizes))])
        if done >= ROUNDS and sizes.min() >= fewest:
            break
        means = means[sizes >= min(fewest, done)]
    return means


def fit_clusters(embeddings: Floats) -> Clusters | None:
    """Cluster global features of length 1, one for each person. Return None if there are too few."""
    count, features = min(MOST_CLUSTERS, len(embeddings) // USUAL_PEOPLE), embeddings.shape[1]
    if count < FEWEST_CLUSTERS:
        return None
    means = _grouped(embeddings, count, FEWEST_PEOPLE)
    rest = ((1 - np.square(means).sum(1)).clip(1e-3) / features).astype(float).round(7)
    return Clusters(
        features=features, vectors=means.astype("<f2").tobytes(), rest=tuple(rest.tolist()), nearest=NEAREST
    )


def alike_groups(people: Population, clusters: Clusters) -> Ints:
    """Sort photos into groups of similar people, without labels. An altered copy goes with its original."""
    embeddings = np.array([people.views[row][0].embedding for row in people.original], np.float32)
    # The population's widest axes describe what many people share, such as their origin, sex and age.
    axes = np.linalg.eigh(clusters.means.T @ clusters.means).eigenvectors[:, -ALIKE_AXES:]
    places = unit(embeddings @ axes)
    # A group must hold strangers, so few families get few groups.
    count = min(ALIKE_GROUPS, len(clusters.means), max(len(np.unique(people.family)) // FAMILIES_A_GROUP, 1))
    group: Ints = (places @ unit(_grouped(places, count, 1)).T).argmax(1)
    return group


def with_flaws(clusters: Clusters, people: Population) -> Clusters:
    """Add each flaw's direction: the mean difference between a photo with that flaw and its original."""
    if people.flaw is None:
        return clusters
    embeddings = np.array([views[0].embedding for views in people.views], np.float32)
    moves = embeddings - embeddings[people.original]
    directions = [unit(moves[people.flaw == flaw].mean(0)) for flaw in np.unique(people.flaw) if flaw]
    return Clusters.model_validate(clusters.model_dump() | {"flaws": np.array(directions, "<f2").tobytes()})
