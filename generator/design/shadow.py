"""The shadow: it estimates all the time what the canceller leaves, and corrects the taps only on evidence.

Once a hop it compares the spectra of the canceller's output and of what was played. Each bin is scaled to
its own level, so that the harmonics of speech count no more than the rest, and learns the faster the less it
has heard. Taps lie last first.
"""

import math
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from ..spec import Device
from .canceller import Canceller
from .framing import Slice, Task, schedule
from .guard import Guard, log2_q9
from .paths import FeedbackPath, energy
from .taps import MAX_ABSOLUTE_SUM, MAX_TAP, quantise

LEAD_BITS = 8  # fraction bits of a correction, beyond those of the taps
ROOM = 4  # the taps may grow to so many times the designed ones
_WINDOW_PEAK = 0.64  # keeps a complex value under 30,000, so that no butterfly overflows


def _ratio_q9(ratio: float) -> int:
    return round(512 * math.log2(ratio))


@dataclass(frozen=True)
class Shadow:
    start: Ints  # the designed taps
    frac_bits: int  # of those
    delay_samples: int  # of the first
    centre: int  # what was played is delayed by so many samples more, to where the path is strongest
    block: int
    hop_blocks: int
    window_q16: Ints  # over the end of a hop
    scale_q15: Ints  # how far each bin may be off: the path's magnitude, over 2^scale_bits steps of a tap
    scale_bits: int
    taper_q15: Ints  # of each tap's correction: a path changes most where it is strong
    # Lags from the centre. A change of path shows in the core alone, a voice's pitch in the tail too.
    core_first: int
    core_lags: int
    tail_first: int
    tail_lags: int
    covers: bool  # the taps hold nearly all of the paths; if not, only a howl counts as a change
    white_loudness: int  # with differences of 2^14, an output that is quieter than this has little bass
    first_open_hops: int  # not 0 where the gain counts on learning
    open_hops: int  # for how long it corrects, once the gain is back

    lead_bits, max_tap, max_sum = LEAD_BITS, MAX_TAP, MAX_ABSOLUTE_SUM
    # Time constants in hops, as shifts.
    heard_shift, lead_shift, evidence_shift = 5, 4, 4
    forget_shift = 2  # of what each bin has heard, at a change
    prior_q16, alert_prior_q16 = 2 << 16, round(65536 * 0.55)  # heard already: usually, and after a howl
    boost = 3  # all bins agree on a change of the whole path's level, so it counts so many times more
    rounding_level = 64  # a bin under this holds only the FFT's rounding
    # Evidence is the power of the correlations over that of chance.
    found_q9, contrast_q9 = _ratio_q9(8), _ratio_q9(7)  # of the core, and of that to the tail
    hint_q9, hint_contrast_q9 = _ratio_q9(12), _ratio_q9(6)
    anywhere_q9 = _ratio_q9(15)  # in the core or the tail, after long in plain, white sound
    plain_hops, long_hops = 3, 40
    again_hops = 24  # between changes
    # The guard's measures, above which a sound is not plain.
    plain_q16, pure_q16 = round(65536 * 0.008), round(65536 * 0.06)
    held_plain_q16 = round(65536 * 0.015)  # while the gain is held down
    dull_q9 = log2_q9(-12)  # the tilt of a vowel, or of a low chord
    most_howls = 4  # in a row: the last brings back the designed taps
    hint_tonal_q16 = round(65536 * 0.005)

    @property
    def taps(self) -> int:
        return len(self.start)

    @property
    def direction_q15(self) -> Ints:
        """The designed taps at unit length."""
        return quantise(self.start / max(float(np.linalg.norm(self.start)), 1), 15).clip(-MAX_TAP, MAX_TAP)

    @property
    def frame(self) -> int:
        return len(self.window_q16)

    @property
    def reversed_bits(self) -> Ints:
        bits = self.frame.bit_length() - 1
        return np.array([int(f"{i:0{bits}b}"[::-1], 2) for i in range(self.frame)])

    @property
    def twiddles_q14(self) -> Ints:
        """Cosines and sines in turn, over three quarters of a circle."""
        turns = np.exp(2j * np.pi * np.arange(3 * self.frame // 4) / self.frame)
        return quantise(turns.view(float), 14)

    @property
    def spans(self) -> list[int]:
        """Of the FFT's passes of radix 4. Where the first is 2, a pass of radix 2 comes before."""
        return [1 << bits for bits in range(self.frame.bit_length() - 3, -1, -2)][::-1]

    @property
    def drift_q8(self) -> int:
        """What each tap gives back in a hop, for a step by which their sum has moved."""
        return round(256 * 2**LEAD_BITS / 2**self.lead_shift / self.taps)

    @property
    def start_sum(self) -> int:
        return int(self.start.sum())

    @property
    def inverses(self) -> Ints:
        """Of a number's first seven bits."""
        return quantise(1 / np.arange(64.5, 128), 21)

    @property
    def most_apart(self) -> int:
        """What was left is shifted up by at most so much more than what was played."""
        return 5 + self.frac_bits - self.scale_bits

    @property
    def noise_floor_q4(self) -> int:
        """A bin's level with about half a step of noise at the microphone, in 512ths of a step."""
        return round(16 * 25 / math.sqrt(self.frame))

    @property
    def square_shift(self) -> int:
        """Keeps a sum of squared correlations within 31 bits."""
        return max(self.core_lags, self.tail_lags).bit_length()

    @property
    def chance_gain(self) -> float:
        """From the power of the bins' products to a lag's squared correlation."""
        return 8 / self.frame**2 / (1 - (1 - 2**-self.evidence_shift) ** 2) / 2**self.square_shift

    @property
    def chance_floor(self) -> int:
        """Weaker products cannot come from a loop near its edge, however well a high voice correlates."""
        return round(3200 / 2**self.square_shift / self.chance_gain)

    @property
    def core_chance_q9(self) -> int:
        return _ratio_q9(self.chance_gain * self.core_lags)

    @property
    def tail_chance_q9(self) -> int:
        return _ratio_q9(self.chance_gain * self.tail_lags)

    @property
    def schedule(self) -> dict[int, list[Slice]]:
        """Loading ends in the first third of a hop, before the next frame starts."""
        frame = self.frame
        passes = [
            Task("shadow", f"join_{span}", span, max(16 * span // frame, 1), 15 * frame / span)
            for span in self.spans
        ]
        passes = [Task("shadow", "join_pairs", frame // 2, 16, 18)] * (self.spans[0] - 1) + passes
        tasks = [
            Task("shadow", "load", frame, 16, 20),
            *passes,
            Task("shadow", "weigh", frame // 2 + 1, 2, 190),
            Task("shadow", "reorder", frame, 16, 12),
            *passes,
            Task("shadow", "decide", 1, 1, 45 * self.taps + 20 * (self.core_lags + self.tail_lags)),
        ]
        return schedule(tasks, self.hop_blocks)


def design_shadow(
    canceller: Canceller,
    paths: tuple[FeedbackPath, ...],
    device: Device,
    guard: Guard,
    band_delay: int,
    past_certificate: bool,
) -> Shadow:
    path, rate, block = canceller.taps.integers, device.sample_rate_hz, device.block_samples
    frame = 2 ** math.ceil(math.log2(max(2 * len(path), 0.0055 * rate)))
    hop_blocks = max(round(1.5 * frame / block), math.ceil(frame / block))
    centre = round(np.average(np.arange(len(path)), weights=path**2.0 + 1e-9))
    core, tail_first, tail_end = (round(time_ms * rate / 1000) for time_ms in (0.63, 0.88, 3))
    core_first, hops_a_second = max(-core, -centre), rate / block / hop_blocks
    magnitudes = _magnitudes(path, frame)
    scale_bits = int(magnitudes.max()).bit_length()
    return Shadow(
        path[::-1],
        canceller.taps.frac_bits,
        canceller.delay_samples,
        centre,
        block,
        hop_blocks,
        window_q16=quantise(_WINDOW_PEAK * np.sin(np.pi * (np.arange(frame) + 0.5) / frame), 16),
        scale_q15=quantise(magnitudes, 15 - scale_bits).clip(max=MAX_TAP),
        scale_bits=scale_bits,
        taper_q15=quantise(_taper(path, rate, band_delay + canceller.delay_samples)[::-1], 15).clip(
            max=MAX_TAP
        ),
        core_first=core_first,
        core_lags=min(core + 1, len(path) - centre) - core_first,
        tail_first=tail_first,
        tail_lags=min(tail_end, frame // 2) - tail_first,
        covers=_coverage(canceller, paths) > 0.98,
        white_loudness=2**13 * guard.tick_blocks * block // guard.stride,
        first_open_hops=round(5 * hops_a_second) * past_certificate,
        open_hops=round(1.2 * hops_a_second),
    )


def _coverage(canceller: Canceller, paths: tuple[FeedbackPath, ...]) -> float:
    profile = energy(paths) + 1e-30
    return float(profile[canceller.delay_samples :][: len(canceller.taps.real)].sum() / profile.sum())


def _magnitudes(path: Ints, frame: int) -> Floats:
    """Smoothed over five bins, and at most 40 dB under their peak."""
    power = np.convolve(np.pad(np.abs(np.fft.rfft(path, frame)) ** 2, 2, "reflect"), [1, 3, 4, 3, 1], "valid")
    return np.sqrt((power + 1e-4 * power.max()) / 12 + 1)


def _taper(path: Ints, rate: int, loop_delay: int) -> Floats:
    """A voice correlates with itself within 1.5 ms, and at its pitch, which a long filter reaches."""
    reach, least = round(rate / 5000), 0.35 * min(0.003 * rate / len(path), 1) ** 2
    envelope = np.convolve(np.pad(np.abs(path) + 1.0, reach), np.ones(2 * reach + 1), "valid")
    onset = np.minimum((loop_delay + np.arange(len(path))) / (0.0015 * rate), 1) ** 2
    return onset * (least + (1 - least) * np.sqrt(envelope / envelope.max()))
