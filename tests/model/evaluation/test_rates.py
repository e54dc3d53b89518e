import numpy as np
import pytest

from msdgr.evaluation import verification
from msdgr.evaluation.identification import Ranks, enrol_first
from msdgr.evaluation.intervals import share
from msdgr.evaluation.metrics import Scores
from msdgr.evaluation.population import Population
from msdgr.evaluation.verification import Trials


def people(person, family=None):
    person = np.array(person)
    rows = np.arange(len(person))
    return Population(
        [()] * len(rows), person, person if family is None else np.array(family), rows, rows >= 0
    )


def scorer(table):
    return lambda probes, references: table[np.ix_(probes, references)]


def crowd(count=300, each=3):
    rng, person = np.random.default_rng(0), np.arange(count) // each
    table = (rng.normal(size=(count, count)) + 3 * (person[:, None] == person)).round(2)
    table = np.tril(table) + np.tril(table, -1).T
    table[5] = table[:, 5] = -np.inf
    return people(person), table


def exact(crowded, table):
    lower = np.tri(len(table), k=-1, dtype=bool)
    return Scores(table[lower & crowded.same], table[lower & crowded.different & np.isfinite(table)])


def test_all_pairs_agree_with_the_plain_metrics_ties_and_failures_included():
    crowded, table = crowd()
    trials, wanted = (
        Trials.between(scorer(table), crowded, crowded.photo, crowded.photo),
        exact(crowded, table),
    )
    rates = trials.measure([1e-2, 1e-3], [2])
    assert (trials.genuine_pairs, trials.impostor_pairs) == (300, len(wanted.impostor))
    assert [tar.value for tar in rates.tar.values()] == pytest.approx(
        [wanted.tar_at(1e-2), wanted.tar_at(1e-3)]
    )
    assert rates.eer.value == pytest.approx(wanted.eer())
    assert rates.fmr[0].value == pytest.approx(np.mean(wanted.impostor >= 2))
    assert rates.fnmr[0].low < np.mean(wanted.genuine < 2) == pytest.approx(rates.fnmr[0].value)


def test_thinning_the_impostors_keeps_their_count_and_their_tail(monkeypatch):
    monkeypatch.setattr(verification, "KEPT", 2000)
    crowded, table = crowd()
    trials, wanted = (
        Trials.between(scorer(table), crowded, crowded.photo, crowded.photo),
        exact(crowded, table),
    )
    assert len(trials.score) < 4500
    assert trials.impostor_pairs == len(wanted.impostor)
    assert trials.tar_at(1e-3) == pytest.approx(wanted.tar_at(1e-3))
    assert trials.measure([], []).eer.value == pytest.approx(wanted.eer(), abs=0.004)


def test_relatives_are_not_impostors():
    kin = people([0, 1, 2], family=[0, 0, 1])
    assert Trials.between(scorer(np.ones((3, 3))), kin, kin.photo, kin.photo).impostor_pairs == 2


def test_an_interval_follows_the_people_and_not_their_images():
    failed = np.arange(2000) < 400
    by_image, by_person = share(failed, np.arange(2000)), share(failed, np.arange(2000) // 100)
    assert by_image.value == by_person.value == pytest.approx(0.2)
    assert by_image.high - by_image.low == pytest.approx(2 * 1.96 * (0.16 / 2000) ** 0.5, rel=0.2)
    assert by_person.high - by_person.low == pytest.approx(2 * 1.96 * (0.16 / 20) ** 0.5, rel=0.2)


def test_no_error_among_few_people_is_not_certainty():
    assert share(np.ones(100, bool), np.arange(100) // 5).low == pytest.approx(1 - 3 / 20)


def test_searches_worked_out_on_paper():
    everybody = people([0, 0, 1, 1, 2, 2, 3, 3])
    probes, enrolled = enrol_first(everybody, everybody.photo)
    table = np.zeros((8, 8))
    table[np.ix_(probes, enrolled)] = [[9, 1, 0, 0], [6, 5, 0, 0], [0, 2, 4, 0], [-np.inf] * 4]
    ranks = Ranks.of(scorer(table), everybody, probes, enrolled)
    assert ranks.rank.tolist() == [1, 2, 1, np.inf]
    assert (ranks.within(1).value, ranks.within(2).value) == (0.5, 0.75)
    # As strangers the three captured probes reach 6, 2 and 1.
    assert (ranks.fnir_at(0.1).value, ranks.fnir_at(0.34).value) == (0.75, 0.5)
