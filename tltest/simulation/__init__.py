"""Synthetic people, genes and traits, as arrays.

rng = np.random.default_rng(1)
people = draw_people(rng, 2000, ancestry=(0.2, 0, 0.8), spread=0.2, siblings=2)
locus = draw_locus(rng, 30)
dosage = locus.genotypes(rng, people)                       # (30, 2000)
value = draw_effect(rng, locus, "epistasis").value(dosage)  # variance 1 in the source population
trait = cigarettes(0.1 * value + rng.normal(size=2000))
"""

from tltest.simulation.haplotypes import FAR, NEAR, SOURCE, Locus, People, draw_locus, draw_people
from tltest.simulation.traits import KINDS, Effect, cigarettes, draw_effect

__all__ = [
    "FAR",
    "KINDS",
    "NEAR",
    "SOURCE",
    "Effect",
    "Locus",
    "People",
    "cigarettes",
    "draw_effect",
    "draw_locus",
    "draw_people",
]
