"""A trained model's frozen features and predictions."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from scipy.special import expit

from tltest.io.records import Array, GeneModel

if TYPE_CHECKING:
    from torch import Tensor

Dosage = TypeVar("Dosage", Array, "Tensor")


@dataclass(frozen=True)
class People:
    dosage: Array  # (m, n) float32
    trait: Array  # (n,)


def heterozygotes(dosage: Dosage) -> Dosage:
    """1 for a heterozygote and 0 for either homozygote, with fractional dosages in between."""
    return 1 - abs(dosage - 1)


def linear_path(weights: Array, dosage: Array) -> Array:
    """The prediction (n,) from weights (2, u) of the dosages (u, n) and of their heterozygote codings."""
    additive, heterozygote = weights.astype(dosage.dtype)
    return additive @ dosage + heterozygote @ heterozygotes(dosage) if heterozygote.any() else additive @ dosage


def hidden_units(hidden: tuple[Array, ...], x: Array) -> Array:
    """The last hidden layer (h2, n) for inputs (k, n)."""
    for weights, biases in (hidden[:2], hidden[2:]):
        x = weights @ x + biases[:, None]
        x *= expit(x)
    return x


def features(model: GeneModel, dosage: Array) -> Array:
    """The standardised features (f, n), in float64, from the dosages (u, n) of the variants that the model uses."""
    if not len(model.used):  # a constant model, as most genes have
        return np.broadcast_to(0.0, (len(model.output), dosage.shape[1]))
    rows = []
    if len(model.linear):
        rows.append(linear_path(model.linear, dosage))
    if model.hidden:
        rows.append(hidden_units(model.hidden, dosage[model.inputs]))
    return (np.vstack(rows, dtype=np.float64) - model.centre[:, None]) / model.scale[:, None]
