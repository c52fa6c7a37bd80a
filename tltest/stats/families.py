"""The mixed model's covariance, I + h (K - I), one block for each connected family."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from tltest.io.records import Array

STEP = 0.02  # h lies on a grid, so that traits with the same h share their work on a gene
MAX_H = 1.9  # relatives share more than genes, so h may pass 1 as long as the covariance stays positive


class Families:
    """The eigenvectors and eigenvalues of the relationship matrix K, whose diagonal is 1."""

    def __init__(self, relationship: csr_array, labels: Array) -> None:
        self.values = np.ones(len(labels))
        self._blocks = []
        for members, blocks in _blocks(relationship, labels):
            values, vectors = np.linalg.eigh(blocks)
            self.values[members] = values.clip(0)  # an estimated K can dip below 0
            self._blocks.append((members, vectors))

    def rotate(self, rows: Array, back: bool = False) -> Array:
        """`rows` (r, n) on the eigenvectors, or `back` from them."""
        columns = rows.T.astype(np.float64, order="C")
        for members, vectors in self._blocks:
            columns[members] = (vectors if back else vectors.swapaxes(1, 2)) @ columns[members]
        return np.ascontiguousarray(columns.T)

    def whiten(self, rows: Array, h: float) -> Array:
        """Multiply by the covariance's symmetric inverse root, which leaves each person's value mostly their own."""
        return self.rotate(self.rotate(rows) / np.sqrt(1 + h * (self.values - 1)), back=True) if h else rows

    def best_h(self, residuals: Array, basis: Array) -> Array:
        """For each row, the h of greatest restricted likelihood, with the covariates' leverage taken at h = 0."""
        grid = np.arange(0, min(MAX_H, 0.98 / max(1 - self.values.min(), 1e-9)) + 1e-9, STEP)
        variances = 1 + np.outer(grid, self.values - 1)
        free = 1 - (self.rotate(basis) ** 2).sum(axis=0)
        deviance = free.sum() * np.log(self.rotate(residuals) ** 2 @ (1 / variances.T)) + np.log(variances) @ free
        return grid[deviance.argmin(axis=1)]


def _blocks(relationship: csr_array, labels: Array) -> Iterator[tuple[Array, Array]]:
    """For each family size s above 1: the members (b, s) of the b such families, and their blocks (b, s, s)."""
    sizes = np.bincount(labels)[labels]
    order = np.argsort(labels, kind="stable")
    for size in np.unique(sizes[sizes > 1]):
        members = order[sizes[order] == size]
        pairs = relationship[members][:, members].tocoo()
        blocks = np.zeros((len(members) // size, size, size))
        blocks[pairs.row // size, pairs.row % size, pairs.col % size] = pairs.data
        yield members.reshape(-1, size), blocks
