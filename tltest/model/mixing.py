"""The held-out people decide how much of the prediction comes from the network."""

import numpy as np
from scipy.special import softmax

from tltest.io.records import Array

MIXES = np.array([0.0, 0.5, 0.75, 1.0])
MIN_MIX = 0.2  # a network with a smaller share is dropped
PRIOR_LOG_ODDS = -3.0  # that a gene needs its network
MAX_LOG_ODDS = 3.0  # the training part's evidence counts up to here, so that the held-out people have the last word


def held_out_errors(predictions: Array, trait: Array) -> Array:
    """Each prediction's mean squared error, apart from its constant."""
    return np.var(trait - predictions, axis=-1)


def choose_mix(linear: Array, network: Array, trait: Array, pair_evidence: float) -> float:
    """The posterior mean of the network's share. The best-fitting share would be too noisy at a gene's signal."""
    errors = held_out_errors(np.outer(1 - MIXES, linear) + np.outer(MIXES, network), trait)
    log_odds = min(PRIOR_LOG_ODDS + max(pair_evidence, 0.0), MAX_LOG_ODDS) - np.log(len(MIXES) - 1)
    mix = softmax(log_odds * (MIXES > 0) - len(trait) / 2 * np.log(errors + 1e-12)) @ MIXES
    return float(mix) if mix >= MIN_MIX else 0.0
