"""Checks the user's photos and model against each other, before anything is fitted on them."""

import logging
import math
from dataclasses import replace

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.stats import median_abs_deviation

from msdgr.arrays import Floats, unit
from msdgr.errors import SetupError
from msdgr.fitting.few_people import DEVIATIONS_PER_FACTOR_OF_TEN, supported_by
from msdgr.packs_add.faces import Faces

log = logging.getLogger(__name__)

# Two photos are taken for one person if strangers would be so alike in only one of this many folders.
FOLDERS_PER_MISTAKE = 20
FEWEST_DEVIATIONS = 5.0
# With a face model, a photo's copies lie 7 or more deviations above strangers. With random weights, about 1.
LEAST_SEPARATION = 3.0


def deviations_of(faces: Faces, features: Floats) -> Floats:
    """Return (faces, photos): by how many standard deviations each cosine lies above strangers' cosines.

    It uses medians, which a few wrongly labelled people do not move.
    """
    count, directions = len(faces.files), unit(features)
    cosines = directions @ directions[:count].T
    strangers = cosines[:count][faces.family[:count, None] < faces.family[:count]]
    spread = max(float(median_abs_deviation(strangers, scale="normal")), 1e-6)
    deviations: Floats = (cosines - np.median(strangers)) / spread
    return deviations


def tells_people_apart(faces: Faces, deviations: Floats) -> bool:
    copies = np.flatnonzero(faces.flaw)
    return bool(np.median(deviations[copies, faces.photo[copies]]) >= LEAST_SEPARATION)


def with_doubles_joined(faces: Faces, deviations: Floats) -> Faces:
    """Make one family of a person who is there under several names, and log their photos.

    As strangers, they would make strangers' scores look high, and the pack would miss more people.
    """
    count = len(faces.files)
    family = np.unique(faces.family, return_inverse=True)[1]
    strangers = family[:count, None] < family[:count]
    limit = DEVIATIONS_PER_FACTOR_OF_TEN * math.log10(FOLDERS_PER_MISTAKE * strangers.sum())
    doubles = np.argwhere(strangers & (deviations[:count] > max(limit, FEWEST_DEVIATIONS)))
    if not len(doubles):
        return faces
    linked = np.zeros((family.max() + 1,) * 2, bool)
    linked[tuple(family[doubles].T)] = True
    # One pair of photos is named for each further name that a person has.
    for first, second in {family[second]: (first, second) for first, second in doubles}.values():
        log.warning(
            "%s and %s seem to show one person, so they do not count as strangers.",
            faces.files[first],
            faces.files[second],
        )
    joined = connected_components(linked, directed=False)[1][family]
    try:
        supported_by(joined[:count])
    except SetupError as error:
        raise SetupError(f"Some people are there under more than one name. {error}") from None
    return replace(faces, family=joined)
