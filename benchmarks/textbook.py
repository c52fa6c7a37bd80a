"""The paper's method as a PyTorch textbook would write it: a module for each gene, lambda and fold.

The widths, lambdas, folds and loss are tltest's defaults. Training is Adam on shuffled minibatches, with the fused
optimiser and no DataLoader, and stops once a fifth of the people, held out, have shown no gain for three epochs.
Each fold of the test draws 100 permutations. Transfer computes the frozen features once.
"""

from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from tltest.model.refit import EPS
from tltest.settings import Settings

DEFAULTS = Settings()
BATCH, RATE, PATIENCE, MAX_EPOCHS, PERMUTATIONS = 512, 0.003, 3, 100, 100
Learner = Callable[[Tensor, Tensor], nn.Module]


def network(inputs: int) -> nn.Sequential:
    h1, h2 = DEFAULTS.hidden
    return nn.Sequential(nn.Linear(inputs, h1), nn.SiLU(), nn.Linear(h1, h2), nn.SiLU(), nn.Linear(h2, 1))


def pretrain(x: Tensor, y: Tensor) -> nn.Sequential:
    """From standardised genotypes (n, m) and a trait (n, 1)."""
    return _choose(network(x.shape[1]), x, y)


def direct_test(x: Tensor, y: Tensor) -> float:
    """PT-DNN's p-value."""
    return _permutation_test(pretrain, x, y)


def transferred_test(source: nn.Sequential, x: Tensor, y: Tensor) -> float:
    """PT-TL-DNN's p-value."""
    with torch.no_grad():
        features = source[:-1](x)
    return _permutation_test(partial(_choose, nn.Sequential(source[-1])), features, y)


def _choose(start: nn.Sequential, x: Tensor, y: Tensor) -> nn.Sequential:
    """The model of the lambda with the least held-out error."""
    training, held = next(_folds(len(y)))
    parts = x[training], y[training], x[held], y[held]
    fits = [_fit(deepcopy(start), value / len(training) ** 0.5, *parts) for value in DEFAULTS.lambdas]
    return min(fits, key=lambda fit: fit[0])[1]


def _fit(
    model: nn.Sequential, penalty: float, x: Tensor, y: Tensor, held_x: Tensor, held_y: Tensor
) -> tuple[float, nn.Sequential]:
    """The best epoch's held-out error and model."""
    optimiser, first = torch.optim.Adam(model.parameters(), RATE, fused=True), next(model.parameters())
    least, best, best_epoch = float("inf"), {}, 0
    for epoch in range(MAX_EPOCHS):
        for batch in torch.randperm(len(y)).split(BATCH):
            optimiser.zero_grad()
            loss = mse_loss(model(x[batch]), y[batch]) + penalty * (first.square().sum(0) + EPS).sqrt().sum()
            loss.backward()
            optimiser.step()
        if (error := _error(model, held_x, held_y)) < least - 1e-4:
            least, best, best_epoch = error, deepcopy(model.state_dict()), epoch
        if epoch - best_epoch >= PATIENCE:
            break
    model.load_state_dict(best)
    return least, model


def _permutation_test(learn: Learner, x: Tensor, y: Tensor) -> float:
    losses = []
    for training, test in _folds(len(y)):
        model, test_x, test_y = learn(x[training], y[training]), x[test], y[test]
        permuted = [_error(model, test_x[torch.randperm(len(test))], test_y) for _ in range(PERMUTATIONS)]
        losses.append(_error(model, test_x, test_y) - torch.tensor(permuted))
    by_fold = torch.stack(losses)
    sigma = by_fold.var(1).mean().sqrt()
    return float(torch.special.ndtr(by_fold.mean() / sigma)) if sigma else 1.0


def _folds(n: int) -> Iterator[tuple[Tensor, Tensor]]:
    parts = torch.randperm(n).chunk(DEFAULTS.folds)
    for k, part in enumerate(parts):
        yield torch.cat(parts[:k] + parts[k + 1 :]), part


@torch.no_grad()
def _error(model: nn.Module, x: Tensor, y: Tensor) -> float:
    return mse_loss(model(x), y).item()
