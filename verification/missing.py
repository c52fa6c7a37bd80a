"""What it costs that a target lacks half of the source's variants.

Two models are trained in one source: on every variant, and with --match-bim on the target's half. Both then test the
same traits in the target.
"""

import numpy as np

import tltest
from tltest.simulation import FAR, KINDS, NEAR, SOURCE
from verification.checks import Check
from verification.studies import draw_sites, needed, pretrain, run, write_cohort

GOAL = 1.1
GENES, VARIANTS = 240, 30
SOURCE_PEOPLE, SOURCE_SIGNAL = 5000, 200
TARGET_PEOPLE, SIGNALS = 1500, np.geomspace(15, 240, 7)
TARGETS = {"near": NEAR, "distant": FAR}


def checks(rng, folder):
    """People needed with the whole model, over those needed with the half's."""
    sites = draw_sites(rng, folder, np.resize(KINDS, GENES), VARIANTS)
    halves = [site.half(rng) for site in sites]
    source = write_cohort(rng, folder / "source", sites, [slice(None)] * GENES, SOURCE_PEOPLE, SOURCE)
    targets = [write_cohort(rng, folder / name, sites, halves, TARGET_PEOPLE, TARGETS[name]) for name in TARGETS]
    files = source.files(source.own_traits(rng, SOURCE_SIGNAL))
    models = pretrain(folder / "whole", **files), pretrain(folder / "half", match_bim=folder / "near.bim", **files)
    results = []
    for name, target in zip(TARGETS, targets, strict=True):
        whole, half = np.array([_p_values(rng, target, models, signal) for signal in SIGNALS]).swapaxes(0, 1)
        signal = SIGNALS.repeat(GENES)
        ratio = needed(signal, whole) / needed(signal, half)
        results.append(Check("every variant / the shared half", f"{name} target", ratio, most=GOAL))
    return results


def _p_values(rng, target, models, signal):
    files = target.files(target.own_traits(rng, signal))
    return [run(tltest.test, target.prefix, model=model, p_only=True, **files)["p"] for model in models]
