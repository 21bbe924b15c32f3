"""SOAP (Vyas and others, 2024): Adam in the eigenvectors of a matrix's gradient covariances."""

import numpy as np

from stapes.generator.arrays import Floats

_MOMENTUM = 0.95
_MEMORY = 0.99
_REFRESH_STEPS = 10


class Soap:
    def __init__(self, shape: tuple[int, int]) -> None:
        self._steps = 0
        self._mean, self._square = np.zeros((2, *shape))
        self._covariances = [np.zeros((size, size)) for size in shape]
        self._bases = [np.eye(size) for size in shape]

    def direction(self, gradient: Floats) -> Floats:
        """Uphill, with entries of about 1 at most."""
        for side, rows in enumerate((gradient, gradient.T)):
            covariance = self._covariances[side] = _MEMORY * self._covariances[side] + rows @ rows.T
            if not self._steps:
                self._bases[side] = np.linalg.eigh(covariance)[1][:, ::-1]
            elif self._steps % _REFRESH_STEPS == 0:
                # One power iteration, so that each vector stays near the one that its squares were taken on.
                turned = covariance @ self._bases[side]
                order = np.argsort(-(turned * self._bases[side]).sum(axis=0))
                self._square = self._square.take(order, side)
                self._bases[side] = np.linalg.qr(turned[:, order])[0]
        self._steps += 1
        left, right = self._bases
        self._mean += (1 - _MOMENTUM) * (gradient - self._mean)
        self._square += (1 - _MEMORY) * ((left.T @ gradient @ right) ** 2 - self._square)
        mean = left.T @ self._mean @ right / (1 - _MOMENTUM**self._steps)
        return left @ (mean / np.sqrt(self._square / (1 - _MEMORY**self._steps) + 1e-16)) @ right.T
