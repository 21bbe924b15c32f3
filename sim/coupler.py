"""The figures of a hearing-aid test box, after ANSI S3.22, simulated on the generated code in open loop."""

from dataclasses import dataclass

import numpy as np

from stapes.generator.arrays import Floats
from stapes.generator.design.chain import Design
from stapes.generator.design.controls import LEAST_VOLUME_DB10
from stapes.generator.design.spectrum import amplitude, db
from stapes.generator.readers.curves import Curve

from .events import Volume
from .measurements import play, settling_ms, settling_s, without_enhancer
from .signals import at_level, to_samples
from .simulation import Running, start

_SWEEP_HZ = np.array(
    [200.0, 250, 320, 400, 500, 640, 800, 1000, 1260, 1600, 2000, 2500, 3160, 4000, 5000, 6300, 7800]
)
_AVERAGED_HZ = (1000, 1600, 2500)  # the standard's high-frequency average, HFA
_DISTORTION_TONES = {500: 70, 800: 70, 1600: 65}  # Hz: dB SPL
_NOISE_BAND_HZ = (200, 5000)
_WINDOW_S = 0.05


@dataclass(frozen=True)
class BoxResults:
    frequencies_hz: list[float]
    ospl90_db_spl: list[float]  # the output for 90 dB SPL, at full volume
    full_on_gain_db: list[float]  # for 50 dB SPL, at full volume
    response_db_spl: list[float]  # the output for 60 dB SPL, at the reference test setting
    max_ospl90_db_spl: float
    hfa_ospl90_db_spl: float
    hfa_full_on_gain_db: float
    reference_test_gain_db: float
    frequency_range_hz: tuple[float, float]
    distortion_percent: dict[int, float]
    equivalent_input_noise_db_spl: float
    attack_ms: float
    release_ms: float
    delay_ms: float


def box_results(design: Design, engine: str = "host") -> BoxResults:
    hz = _SWEEP_HZ[design.device.sample_rate_hz * 0.49 > _SWEEP_HZ]

    def hfa(curve: Floats) -> float:
        return float(curve[np.isin(hz, _AVERAGED_HZ)].mean())

    with start(without_enhancer(design), engine) as running:
        box = _Box(running)
        full_on, at_60, ospl90 = box.sweep(hz, 50) - 50, box.sweep(hz, 60), box.sweep(hz, 90)
        # The reference test setting puts 60 dB SPL 17 dB under the OSPL90, where the volume reaches that far.
        volume_db = min(hfa(ospl90) - 17 - hfa(at_60), 0)
        running.control(Volume(max(round(10 * volume_db), LEAST_VOLUME_DB10)))
        response = box.sweep(hz, 60) if volume_db else at_60
        distortion = {f: box.distortion_percent(f, level) for f, level in _DISTORTION_TONES.items()}
        noise_db_spl = box.noise_db_spl() - float(box.sweep(np.array(_AVERAGED_HZ), 50).mean() - 50)
        attack_ms, release_ms = settling_ms(running)
    fine_hz = np.geomspace(hz[0], hz[-1], 400)
    within = fine_hz[Curve(hz, response).at(fine_hz) >= hfa(response) - 20]
    return BoxResults(
        hz.tolist(),
        ospl90.round(1).tolist(),
        full_on.round(1).tolist(),
        response.round(1).tolist(),
        float(ospl90.max()),
        hfa(ospl90),
        hfa(full_on),
        hfa(response) - 60,
        (round(within[0], -1), round(within[-1], -1)),
        distortion,
        noise_db_spl,
        attack_ms,
        release_ms,
        _delay_ms(design),
    )


class _Box:
    """Sound pressure in, through an ideal dithered 16-bit converter, and at the receiver out."""

    def __init__(self, running: Running) -> None:
        design = running.design
        assert design.wearer
        self._running, self._rate, self._ear = running, design.device.sample_rate_hz, design.wearer.ear
        self._full_scale_db_spl = design.device.full_scale_db_spl
        self._rng = np.random.default_rng(0)
        self._window = np.blackman(round(_WINDOW_S * self._rate))
        self._hz = np.fft.rfftfreq(len(self._window), 1 / self._rate)
        self._time = np.arange(round((settling_s(design) + _WINDOW_S) * self._rate)) / self._rate

    def sweep(self, frequencies_hz: Floats, level_db_spl: float) -> Floats:
        return np.array([self._db_spl(self._tone(hz, level_db_spl).sum()) for hz in frequencies_hz])

    def distortion_percent(self, hz: float, level_db_spl: float) -> float:
        power, harmonic = self._tone(hz, level_db_spl), np.round(self._hz / hz)
        near = np.abs(self._hz - hz * harmonic) < 4 * self._hz[1]
        return float(
            100 * np.sqrt(power[near & (harmonic > 1)].sum() / max(power[near & (harmonic == 1)].sum(), 1e-9))
        )

    def noise_db_spl(self) -> float:
        power = np.mean([self._power(0 * self._time) for _ in range(5)][1:], axis=0)
        return self._db_spl(power[(self._hz >= _NOISE_BAND_HZ[0]) & (self._hz <= _NOISE_BAND_HZ[1])].sum())

    def _tone(self, hz: float, level_db_spl: float) -> Floats:
        microphone_db = self._ear.microphone.at(np.array([hz]))[0] if self._ear.microphone else 0
        sine = np.sin(2 * np.pi * hz * self._time)
        return self._power(at_level(sine, level_db_spl + microphone_db, self._full_scale_db_spl))

    def _power(self, sound: Floats) -> Floats:
        """The settled output's power at each frequency, relative to a full-scale sine's."""
        dithered = to_samples(sound + self._rng.triangular(-1, 0, 1, len(sound)))
        end = len(sound) - self._rate // 100  # the filters hear the tone's end coming
        out = play(self._running, dithered)[end - len(self._window) : end]
        gain = amplitude(self._ear.receiver.at(self._hz)) if self._ear.receiver else 1
        scale = 32768**2 / 4 * len(self._window) * (self._window @ self._window)
        return np.abs(gain * np.fft.rfft(out * self._window)) ** 2 / scale

    def _db_spl(self, power: float) -> float:
        return max(self._full_scale_db_spl + self._ear.calibration_db + float(db(np.sqrt(power))), 0)


def _delay_ms(design: Design) -> float:
    """Where the output best matches quiet noise, plus one block."""
    device = design.device
    noise = at_level(
        np.random.default_rng(0).standard_normal(device.sample_rate_hz // 2), 55, device.full_scale_db_spl
    )
    with start(design) as running:
        out = running.process(to_samples(noise))
    lag = np.abs(np.fft.irfft(np.fft.rfft(out) * np.fft.rfft(noise).conj())).argmax()
    return 1000 * float(lag + device.block_samples) / device.sample_rate_hz
