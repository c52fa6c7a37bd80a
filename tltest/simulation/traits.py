"""What a gene does to a trait, and a trait that looks like smoking."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from tltest.io.records import Array
from tltest.simulation.haplotypes import Locus

KINDS = ("additive", "dominance", "epistasis")


@dataclass(frozen=True)
class Effect:
    """Three additive variants, the heterozygotes of two variants, or the product of two centred dosages."""

    kind: str
    variants: Array  # (c,) rows of the locus
    frequency: Array  # (c,) in the source population
    weights: Array  # one for each term
    centre: float = 0.0
    scale: float = 1.0

    def value(self, dosage: Array) -> Array:
        """(n,) from the locus's (m, n) dosages, with mean 0 and variance 1 in the source population."""
        causal = dosage[self.variants]
        centred = causal - 2 * self.frequency[:, None]
        terms = {"additive": centred, "dominance": causal == 1, "epistasis": centred.prod(axis=0, keepdims=True)}
        return (self.weights @ terms[self.kind] - self.centre) / self.scale

    def perturbed(self, rng: Generator, spread: float) -> "Effect":
        """The effect in another cohort: each weight times a normal draw with mean 1 and this standard deviation."""
        return replace(self, weights=self.weights * rng.normal(1, spread, len(self.weights)))


def draw_effect(rng: Generator, locus: Locus, kind: str = "additive") -> Effect:
    pool = locus.haplotypes[:, 0]
    variants = _causal(rng, locus, 3 if kind == "additive" else 2)
    terms = {"additive": 3, "dominance": 2, "epistasis": 1}[kind]
    weights = rng.choice([-1, 1], terms) * rng.uniform(0.6, 1.4, terms)
    effect = Effect(kind, np.arange(len(variants)), pool[variants].mean(axis=1), weights)
    pairs = rng.integers(pool.shape[1], size=(2, 10_000))
    value = effect.value(pool[variants][:, pairs].sum(axis=1))
    return replace(effect, variants=variants, centre=float(value.mean()), scale=float(value.std()) or 1.0)


def cigarettes(liability: Array, zeros_below: float = 0.0) -> Array:
    """Cigarettes a day from a standard normal liability: zeros, then whole numbers with a long tail."""
    excess = (liability - zeros_below).clip(0)
    return np.ceil(12 * excess + 3 * excess**2)


def _causal(rng: Generator, locus: Locus, count: int) -> Array:
    """Variants that are common in every population and not tags of each other, as far as the locus allows."""
    chance = (0.5 - np.abs(locus.frequency - 0.5)).prod(axis=1) + 1e-12
    centred = locus.haplotypes[:, 0] - locus.frequency[:, :1]
    unit = centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-12)
    chosen: list[int] = []
    for _ in range(count):
        chosen.append(rng.choice(len(chance), p=chance / chance.sum()))
        chance *= (1 - (unit @ unit[chosen[-1]]) ** 2) ** 4 + 1e-12
        chance[chosen] = 0
    return np.sort(chosen)
