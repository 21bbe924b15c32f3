"""The front end's FFT: 256 real values as 128 complex ones, in passes of radix 2, 4, 4 and 4."""

from stapes.generator.arrays import Ints
from stapes.generator.design.frontend import FFT_SIZE

from ..jit import jit
from .ops import int32

POINTS = FFT_SIZE // 2


@jit
def mul_half(x: int, factor_q15: int) -> int:
    return (int32(x) * factor_q15) >> 16


@jit
def _rotate(re: int, im: int, twiddles: Ints, k: int) -> tuple[int, int]:
    """Half of (re + j im) exp(-2 pi j k / FFT_SIZE)."""
    cos, sin = twiddles[k, 0], twiddles[k, 1]
    return mul_half(re, cos) + mul_half(im, sin), mul_half(im, cos) - mul_half(re, sin)


@jit
def _radix4(z: Ints, twiddles: Ints, span: int) -> None:
    """The last pass, of span 1, neither rotates nor halves."""
    for group in range(0, POINTS, 4 * span):
        for n in range(span):
            a, b, c, d = group + n, group + n + span, group + n + 2 * span, group + n + 3 * span
            pr, pi, qr, qi = z[a, 0] + z[c, 0], z[a, 1] + z[c, 1], z[a, 0] - z[c, 0], z[a, 1] - z[c, 1]
            rr, ri, sr, si = z[b, 0] + z[d, 0], z[b, 1] + z[d, 1], z[b, 0] - z[d, 0], z[b, 1] - z[d, 1]
            y0, y1, y2, y3 = (pr + rr, pi + ri), (qr + si, qi - sr), (pr - rr, pi - ri), (qr - si, qi + sr)
            if span > 1:
                k = n * (FFT_SIZE // 4 // span)
                y0 = int32(y0[0]) >> 1, int32(y0[1]) >> 1
                y1 = _rotate(y1[0], y1[1], twiddles, k)
                y2 = _rotate(y2[0], y2[1], twiddles, 2 * k)
                y3 = _rotate(y3[0], y3[1], twiddles, 3 * k)
            z[a, 0], z[a, 1] = y0
            z[b, 0], z[b, 1] = y1
            z[c, 0], z[c, 1] = y2
            z[d, 0], z[d, 1] = y3


@jit
def transform(z: Ints, twiddles: Ints, positions: Ints, bins: Ints) -> None:
    """Bins 1 to 127 of the real values in `z`, divided by 8. The upper ones are conjugated."""
    for a in range(POINTS // 2):
        b = a + POINTS // 2
        re, im = z[a, 0] - z[b, 0], z[a, 1] - z[b, 1]
        z[a, 0], z[a, 1] = int32(z[a, 0] + z[b, 0]) >> 1, int32(z[a, 1] + z[b, 1]) >> 1
        z[b, 0], z[b, 1] = _rotate(re, im, twiddles, 2 * a)
    for span in (16, 4, 1):
        _radix4(z, twiddles, span)
    for k in range(1, POINTS // 2 + 1):
        a, b = positions[k], positions[POINTS - k]
        ar, ai, br, bi = int32(z[a, 0]), int32(z[a, 1]), int32(z[b, 0]), int32(z[b, 1])
        even_re, even_im = int32(ar + br) >> 1, int32(ai - bi) >> 1
        odd_re, odd_im = _rotate(ai + bi, br - ar, twiddles, k)
        bins[k, 0], bins[k, 1] = int32(even_re + odd_re), int32(even_im + odd_im)
        bins[POINTS - k, 0], bins[POINTS - k, 1] = int32(even_re - odd_re), int32(even_im - odd_im)
