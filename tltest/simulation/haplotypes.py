"""Genotypes in three populations, with linkage disequilibrium, admixture and sibling families.

A locus starts from ancestral haplotypes on a random tree. Drift gives each population its own frequencies of these, and
its present haplotypes are mosaics of them. Loci are unlinked.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from tltest.io.records import Array

# Ancestry proportions of the source's population, a neighbour of it (Fst near 0.01), and a distant one (near 0.1).
SOURCE, NEAR, FAR = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)
_SWITCHES = (0.012, 0.012, 0.04)  # of ancestor, per variant: the distant population has shorter blocks
_ANCESTORS = 64
_POOL = 500  # haplotypes in each population


@dataclass(frozen=True)
class People:
    family: Array  # (n,) labels from 0; the members of a family are full siblings
    family_ancestry: Array  # (families, 3) proportions

    def __len__(self) -> int:
        return len(self.family)

    @property
    def ancestry(self) -> Array:
        """(n, 3)"""
        return self.family_ancestry[self.family]


@dataclass(frozen=True)
class Locus:
    haplotypes: Array  # (m, 3, pool) int8

    @property
    def frequency(self) -> Array:
        """(m, 3) of the counted allele in each population."""
        return self.haplotypes.mean(axis=2)

    def genotypes(self, rng: Generator, people: People) -> Array:
        """(m, n) int8 dosages. Each person takes one haplotype from each of two parents."""
        bounds = people.family_ancestry.cumsum(axis=1)
        draw = rng.random((4, len(bounds)))
        parental = (
            _POOL * (draw >= bounds[:, 0]) + _POOL * (draw >= bounds[:, 1]) + rng.integers(_POOL, size=draw.shape)
        )
        father, mother = rng.integers(2, size=(2, len(people)))
        pool = self.haplotypes.reshape(len(self.haplotypes), -1)
        dosage = pool.take(parental[father, people.family], axis=1)
        dosage += pool.take(parental[2 + mother, people.family], axis=1)
        return dosage


def draw_people(
    rng: Generator, n: int, ancestry: Sequence[float] = SOURCE, spread: float = 0.0, siblings: int | Array = 1
) -> People:
    """`spread`, from 0 to below 1, is the variance of a proportion q between families, over q (1 - q).

    `siblings` is the size of every family, or the sizes of successive families, repeated as needed.
    """
    family = np.repeat(np.arange(n), np.resize(siblings, n))[:n]
    shares = np.tile(np.asarray(ancestry, dtype=float), (family[-1] + 1, 1))
    return People(family, _dirichlet(rng, shares * (1 / spread - 1)) if spread else shares)


def draw_locus(rng: Generator, m: int, min_maf: float = 0.01) -> Locus:
    """m variants, chosen as on an array: most are common in the source, and none is meant to be under `min_maf`."""
    source = _dirichlet(rng, np.full(_ANCESTORS, 8 / _ANCESTORS))
    weights = (source, _dirichlet(rng, 80 * source), _dirichlet(rng, np.full(_ANCESTORS, 25 / _ANCESTORS)))
    candidates = _mutations(rng, 4 * m + 40)
    maf = 0.5 - np.abs(candidates @ source - 0.5)
    chance = np.sqrt(maf.clip(0)) * (maf >= min_maf) + 1e-12
    chosen = np.argsort(rng.exponential(size=len(chance)) / chance)[:m]  # a weighted draw without replacement
    ancestors = candidates[rng.permutation(chosen)]
    return Locus(np.stack([_mosaics(rng, ancestors, *each) for each in zip(weights, _SWITCHES, strict=True)], axis=1))


def _mutations(rng: Generator, count: int) -> Array:
    """(count, ancestors) alleles on a tree, drawn as the depths at which neighbouring leaves join.

    A mutation at a depth is carried by a run of leaves that join above it.
    """
    joins = np.sort(1 / (1 - rng.random(_ANCESTORS - 1)) - 1)
    depths = joins[-1 - (rng.random(count) ** 2 * len(joins)).astype(int)]  # most are old, and so common
    clades = np.pad(rng.permutation(joins) >= depths[:, None], ((0, 0), (1, 0))).cumsum(axis=1)
    return (clades == rng.integers(clades[:, -1:] + 1)).astype(np.int8)


def _mosaics(rng: Generator, ancestors: Array, weights: Array, switches: float) -> Array:
    """(m, pool) haplotypes, laid end to end as runs that each copy one ancestor."""
    m = len(ancestors)
    breaks = rng.integers(m * _POOL, size=rng.poisson(switches * m * _POOL))
    starts = np.sort(np.concatenate([np.arange(_POOL + 1) * m, breaks]))
    copied = np.repeat(rng.choice(_ANCESTORS, size=len(starts) - 1, p=weights), np.diff(starts))
    return ancestors.take(copied.reshape(_POOL, m) + _ANCESTORS * np.arange(m)).T


def _dirichlet(rng: Generator, shape: Array) -> Array:
    """Along the last axis. Unlike numpy's, it takes a shape for each row."""
    gammas = rng.gamma(shape) + 1e-300 * shape
    return gammas / gammas.sum(axis=-1, keepdims=True)
