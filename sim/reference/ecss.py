"""Subspace enhancement: whiten by the noise's model, weigh each basis vector, and undo the whitening."""

import numpy as np
import scipy.linalg

from stapes.generator.arrays import Floats
from stapes.generator.design import ecss
from stapes.generator.design.ecss import DELAY_HOPS, ORDER, WINDOW_HOPS, Ecss

TOLERANCE_DB = -40  # of the input


class _Noise:
    """The AR model A(z), and the variance of the noise once A(z) has whitened it."""

    def __init__(self, design: Ecss) -> None:
        self._design = design
        self._lags = np.zeros(ORDER + 1)
        self._hops = 0
        self.filter = np.eye(ORDER + 1)[0]
        self.variance = 0.0

    def learn(self, frame: Floats, whitened_power: float) -> None:
        if not frame.any():  # digital silence says nothing about the noise
            return
        self._hops += 1
        if self._hops <= self._design.start_hops:
            weight, variance_weight = 1 / self._hops, 1 / max(self._hops - ecss.SETTLE_HOPS, 1)
        else:
            pause = (ecss.PAUSE_TOP - whitened_power / self.variance) / ecss.PAUSE_WIDTH
            if pause <= 0:
                return
            weight = variance_weight = self._design.follow * min(pause, 1)
        self.variance += variance_weight * (whitened_power - self.variance)
        self._lags += weight * (_lags(frame * self._design.window, ORDER + 1) - self._lags)
        column = self._lags[:-1].copy()
        column[0] *= 1 + 2**-ecss.WHITE_BITS
        self.filter = np.append(1, np.linalg.solve(scipy.linalg.toeplitz(column), -self._lags[1:]))


class ReferenceEcss:
    """`klt` takes the covariance's true eigenvectors and eigenvalues in place of the DCT and its table."""

    def __init__(self, design: Ecss, klt: bool = False) -> None:
        hop = design.hop
        self._design, self._klt = design, klt
        self._noise = _Noise(design)
        self._heard, self._whitened = np.zeros((2, WINDOW_HOPS * hop))
        self._frame, self._tail = np.zeros(2 * hop), np.zeros(hop)
        self._past = np.zeros(ORDER)
        self._waiting, self._ready = np.zeros(0), np.zeros(hop)

    def process(self, samples: Floats) -> Floats:
        waiting, hop = np.append(self._waiting, samples), self._design.hop
        hops, self._waiting = np.split(waiting, [len(waiting) // hop * hop])
        ready = np.concatenate([self._ready, *map(self._hop, hops.reshape(-1, hop))])
        out, self._ready = np.split(ready, [len(samples)])
        return out

    def _hop(self, samples: Floats) -> Floats:
        design, noise, hop = self._design, self._noise, len(samples)
        self._heard = heard = np.append(self._heard[hop:], samples)
        earlier = noise.filter
        # The window only sets the gains. It holds 16-bit samples, whose rounding counts in quiet noise.
        newest = np.convolve(heard[-hop - ORDER :], earlier, "valid").round().clip(-32768, 32767)
        self._whitened = np.append(self._whitened[hop:], newest)
        lags = _lags(self._whitened, 2 * hop) / len(heard)
        lags[0] += 2**-ecss.POWER_BITS

        middle = heard[: DELAY_HOPS * hop]
        noise.learn(middle[-2 * hop :], lags[0])
        # Each hop of the frame is whitened once, and is restored one hop later by that same filter.
        self._frame = np.append(self._frame[hop:], np.convolve(middle[-hop - ORDER :], noise.filter, "valid"))
        variances, basis = self._decompose(lags)
        gains = self._gains(variances, lags[0])
        frame = design.window * (basis.T @ (gains * (basis @ (design.window * self._frame))))
        enhanced, self._tail = self._tail + frame[:hop], frame[hop:]
        restored = self._restore(enhanced, earlier, middle[-2 * hop : -hop])
        limit, peak = min(np.abs(heard).max(), 32767), np.abs(restored).max()
        return restored * (limit / peak) if peak > limit else restored

    def _decompose(self, lags: Floats) -> tuple[Floats, Floats]:
        """The variances along the basis vectors, and those vectors as rows."""
        if self._klt:
            values, vectors = np.linalg.eigh(scipy.linalg.toeplitz(lags))
            return values, vectors.T
        return self._design.eigenvalue_table @ lags, self._design.dct

    def _gains(self, variances: Floats, power: float) -> Floats:
        noise = self._noise.variance
        variances = np.maximum(variances, power * 2**-ecss.EIGENVALUE_BITS)
        gains = np.exp(-ecss.STEEPNESS * noise / np.maximum(variances - noise, 1e-30))
        wanted, kept = len(variances) * max(power - noise, 0), gains**2 @ variances
        scale = min(np.sqrt(wanted / max(kept, 1e-30)), 2**ecss.BOOST_BITS)
        return np.maximum(scale * gains, self._design.floor)

    def _restore(self, enhanced: Floats, whitening: Floats, heard: Floats) -> Floats:
        """1/A(z). A hop that runs away is replaced by what was heard, and the filter goes on from that."""
        out = self._past.tolist()
        _, a1, a2, a3, a4 = whitening.tolist()
        for value in enhanced.tolist():
            out.append(value - a1 * out[-1] - a2 * out[-2] - a3 * out[-3] - a4 * out[-4])
        restored = np.array(out[ORDER:]) if max(map(abs, out)) < 2**ecss.STATE_BITS else heard
        self._past = restored[-ORDER:]
        return restored


def _lags(signal: Floats, count: int) -> Floats:
    return np.correlate(np.append(signal, np.zeros(count - 1)), signal, "valid")
