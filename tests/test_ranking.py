import numpy as np
import pytest
from scipy.stats import binom, binomtest, bootstrap

from builder.ranking.intervals import lower_differences, score_interval, wilson
from builder.verification.findings import Scored
from scoring.uncertainty import Count, Sample, draw_counts
from tests.boards import write

NOISE = np.random.default_rng(0).exponential(size=40)


def test_equal_scores_share_a_rank_and_ties_are_marked(toy):
    toy.add("a", NOISE)
    toy.add("a-again", NOISE)
    toy.add("close", NOISE[::-1] + 0.01)
    toy.add("far", NOISE + 5)
    rows = toy.rows().values()
    assert [row.rank for row in rows] == [1, 1, 3, 4]
    assert [row.rank_range for row in rows] == [(1, 3), (1, 3), (1, 3), (4, 4)]
    assert [row.tied_with_leader for row in rows] == [False, True, True, False]


def test_pairing_tells_apart_scores_whose_intervals_overlap(toy):
    toy.add("a", NOISE)
    toy.add("b", NOISE + 0.01)
    a, b = toy.rows().values()
    assert b.interval.low < a.score and b.rank_range == (2, 2)


def test_higher_is_better(toy):
    toy.task["headline"] = "r2_y"
    toy.save()
    toy.add("bad", 2.0)
    toy.add("good", 0.5)
    assert [(key, row.rank_range) for key, row in toy.rows().items()] == [("good", (1, 1)), ("bad", (2, 2))]


def test_only_a_held_out_row_leads(toy):
    toy.add("leaky", 0.1, method={"test_in_training": True})
    toy.add("silent", 0.2, method={"test_in_training": None})
    assert toy.board().leader is None
    toy.add("honest", 0.3)
    assert (toy.board().leader.record.id, toy.board().leader.rank) == ("honest", 3)


def test_resamples_depend_on_the_sorted_ids_and_the_seed_alone(toy):
    assert draw_counts("key", 0, 6).tolist() == [1, 2, 1, 1, 0, 1]  # worked out with hashlib and integers alone
    toy.add("a", NOISE)
    before = toy.rows()["a"].interval
    header, *lines = (toy.root / "data/toy/test.csv").read_text().splitlines()
    write(toy.root / "data/toy/test.csv", "\n".join([header, *lines[::-1]]))
    assert toy.rows()["a"].interval == before
    toy.protocol["seed"] = 1
    toy.save()
    assert toy.rows()["a"].interval != before
    ids = [f"id{index}" for index in range(40)]
    assert Sample.mean(ids, NOISE).replicates(0) == pytest.approx(Sample.mean(ids[::-1], NOISE[::-1]).replicates(0))


def test_against_scipy(toy):
    assert wilson(15, 54) == pytest.approx(tuple(binomtest(15, 54).proportion_ci(method="wilson")))
    toy.add("a", NOISE)
    interval, expected = (
        toy.rows()["a"].interval,
        bootstrap([NOISE], np.mean, method="percentile", rng=0).confidence_interval,
    )
    assert (interval.low, interval.high) == pytest.approx(tuple(expected), rel=0.05)


def test_the_spread_over_runs_widens_the_interval(toy):
    toy.add("a", 1, 2, 3)  # every item has the same error, so the test items add nothing
    interval = toy.rows()["a"].interval
    assert (interval.low, interval.high) == pytest.approx((2 - 4.302653 / 3**0.5, 2 + 4.302653 / 3**0.5))


def simulated(errors, weights):
    """The interval of a mean error, from a row of per-item errors for each run."""
    means = errors.mean(axis=1)
    spread, replicates = {"m": means.std(ddof=1)} if len(means) > 1 else {}, list(weights @ errors.mean(axis=0))
    return score_interval(Scored({"m": means.mean()}, spread, dict(enumerate(means)), replicates=replicates), "m")


@pytest.mark.parametrize(("runs", "run_noise", "lowest", "highest"), [(1, 0.0, 0.93, 0.97), (3, 0.1, 0.93, 0.99)])
def test_coverage_by_simulation(runs, run_noise, lowest, highest):
    """Two methods with the same true error of 2, partly shared between them, on 1,000 test sets of 300 items."""
    generator = np.random.default_rng(1)
    weights = np.array([draw_counts("simulation", replicate, 300) for replicate in range(1000)]) / 300
    covered, tied = [], []
    for _ in range(1000):
        shared = generator.exponential(size=300)
        first, second = (
            simulated(shared + generator.exponential(size=300) + generator.normal(0, run_noise, (runs, 1)), weights)
            for _ in range(2)
        )
        covered.append(first.low <= 2 <= first.high)
        tied.append((lower_differences([first, second]) <= 0).all())
    print(f"{runs} runs: score {np.mean(covered):.3f}, difference {np.mean(tied):.3f}")
    assert lowest <= np.mean(covered) <= highest and lowest <= np.mean(tied) <= highest


@pytest.mark.parametrize("rate", [0.1, 0.3, 0.5, 0.85])
def test_exact_coverage_for_counts(rate):
    findings = (Scored({"m": k / 54}, {}, {"": {}}, count=Count(k, 54)) for k in range(55))
    intervals, chances = [score_interval(each, "m") for each in findings], binom.pmf(range(55), 54, rate)
    covered = chances @ [interval.low <= rate <= interval.high for interval in intervals]
    apart = lower_differences(intervals) > 0
    tied = chances @ ~(apart | apart.T) @ chances
    print(f"rate {rate}: score {covered:.3f}, difference {tied:.3f}")
    assert 0.92 <= covered <= 0.98 and 0.92 <= tied <= 0.98
