"""Power at 2.5e-6 of `p`, of `p` without a source, and of the paper's PT-TL-DNN and PT-DNN, through the commands."""

from dataclasses import replace

import numpy as np

import tltest
from tltest.simulation import SOURCE, draw_effect
from verification.checks import Check
from verification.nulls import ADMIXED
from verification.studies import draw_sites, needed, pretrain, run, write_cohort

GENES, VARIANTS = 40, 50  # genes in a scenario; half of their variants are typed, whether causal or not
SOURCE_PEOPLE, SOURCE_SIGNAL, TARGET_PEOPLE = 5000, 200, 2000
SIGNALS = np.geomspace(10, 640, 10)
# A scenario's kind of effect, and the most people that `p` may need beside `p` without a source.
SCENARIOS = {
    "shared": ("additive", 0.85),
    "dominance": ("dominance", 0.5),
    "epistasis": ("epistasis", 0.65),
    "opposite": ("additive", 1.15),
    "unrelated": ("additive", 1.2),
    "source-null": ("additive", 1.05),
}
TESTS = ("`p`", "`p` without a source", "PT-TL-DNN", "PT-DNN")


def p_values(rng, folder):
    """(scenarios, tests, signals, genes)"""
    names = np.repeat(list(SCENARIOS), GENES)
    sites = draw_sites(rng, folder, [SCENARIOS[name][0] for name in names], VARIANTS)
    typed = [site.half(rng) for site in sites]
    source = write_cohort(rng, folder / "source", sites, typed, SOURCE_PEOPLE, SOURCE)
    model = pretrain(
        folder / "source", **source.files(source.own_traits(rng, SOURCE_SIGNAL * (names != "source-null")))
    )
    sites = [_in_target(rng, site, name) for site, name in zip(sites, names, strict=True)]
    target = write_cohort(rng, folder / "target", sites, typed, TARGET_PEOPLE, ADMIXED, 0.15)
    p = np.array([_tests(target, model, target.own_traits(rng, signal)) for signal in SIGNALS])
    return p.reshape(len(SIGNALS), len(TESTS), len(SCENARIOS), GENES).transpose(2, 1, 0, 3)


def checks(p):
    """The signal that each test needs. `p` must need less than the paper's, which may need more than was tried."""
    for (name, (_, most)), own in zip(SCENARIOS.items(), p, strict=True):
        ours, alone, *paper = (needed(SIGNALS.repeat(GENES), each) for each in own)
        paper = np.nan_to_num(paper, nan=np.inf, posinf=np.inf)
        yield Check(name, TESTS[0], ours, most=most * alone, form=".0f")
        yield Check(name, TESTS[1], alone, form=".0f")
        yield from (Check(name, test, value, ours, form=".0f") for test, value in zip(TESTS[2:], paper, strict=True))


def _in_target(rng, site, scenario):
    if scenario == "opposite":
        return replace(site, effect=replace(site.effect, weights=-site.effect.weights))
    return replace(site, effect=draw_effect(rng, site.locus)) if scenario == "unrelated" else site


def _tests(target, model, traits):
    files = target.files(traits)
    table = run(tltest.test, target.prefix, model=model, compare=True, **files)
    return table[["p", "p_target", "p_perm", "p_perm_direct"]].to_numpy(float).T
