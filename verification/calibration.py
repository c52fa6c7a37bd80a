"""The false-positive rate of `p` over the nominal rate, under each null."""

from functools import cache

import numpy as np
from scipy.stats import poisson

from verification import genes
from verification.checks import Check
from verification.nulls import CONTROL, DEEP, OTHERS, null_log_p

LEVELS = (0.05, 0.01, 1e-3, 1e-4, 2.5e-6)
EDGES = np.union1d(np.arange(0, 9, 0.05), [*-np.log10(LEVELS), np.inf])  # of -log10 p
DEEP_TESTS, OTHER_TESTS = (50, 500, 400), (4, 250, 200)  # cohorts, traits in each, and genes drawn for those
MIN_EXPECTED = 10  # false positives; a level with fewer is not judged
GENE_SETS = {
    "": lambda rng: genes.typical(rng, 60, signals=(200, 200, 30, 0)),
    "two variants in tight LD": genes.tight_pair,
    "three rare variants": genes.three_rare,
}
CONTROL_NAME = "siblings, without the mixed model"
SCENARIOS = DEEP | OTHERS | {CONTROL_NAME: CONTROL}


def submit(executor, scale, seed):
    """Returns a function that waits, and gives each null's number of tests in each bin of EDGES."""
    plans = {(name, kind): DEEP_TESTS for kind in GENE_SETS for name in DEEP}
    plans |= {(name, ""): OTHER_TESTS for name in SCENARIOS if name not in DEEP}
    counts = {}
    for number, ((name, kind), (cohorts, *size)) in enumerate(plans.items()):
        keys = [(seed, number, cohort) for cohort in range(max(1, round(scale * cohorts)))]
        counts[name, kind] = [executor.submit(_task, name, kind, key, size) for key in keys]
    return lambda: {"; ".join(filter(None, key)): sum(task.result() for task in counts[key]) for key in counts}


def histogram(log_p):
    assert np.isfinite(log_p).all()
    return np.histogram(-log_p / np.log(10), EDGES)[0]


def checks(name, counts):
    """At most 1.5 times nominal at 2.5e-6. Elsewhere 1.2 times, plus what chance adds once in a thousand runs."""
    tests = counts.sum()
    yield Check(name, "tests", tests, form=",")
    for level in (level for level in LEVELS if level * tests >= MIN_EXPECTED):
        rate = counts[EDGES[:-1] >= -np.log10(level)].sum() / (level * tests)
        most = 1.5 if level == LEVELS[-1] else poisson.ppf(0.999, 1.2 * level * tests) / (level * tests)
        if name == CONTROL_NAME:
            yield Check(name, f"{level:g}", rate, least=most)
        else:
            yield Check(name, f"{level:g}", rate, 0.5 * (level >= 0.01), most)


def _task(name, kind, key, size):
    return histogram(null_log_p(np.random.default_rng(key), SCENARIOS[name], _genes(kind, key[0]), *size))


@cache
def _genes(kind, seed):
    return GENE_SETS[kind](np.random.default_rng(seed))
