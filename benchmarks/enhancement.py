"""Noise reduction beside SpeexDSP, WebRTC and RNNoise. The scores are no evidence of intelligibility."""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import enhancement_peers as peers
import numpy as np
from enhancement_material import LEAD, LEVEL_DBFS, RATE, mixtures, rms, utterances
from pesq import pesq
from pystoi import stoi

import stapes
from stapes.sim.reference.ecss import ReferenceEcss


class System(NamedTuple):
    process: Callable  # 16-bit samples in; at least as many out, on the same scale
    lag: int
    block: int

    def __call__(self, signal):
        """The output, in line with the input."""
        samples = np.clip(np.round(np.pad(signal, (0, self.lag))), -32768, 32767).astype(np.int16)
        return np.asarray(self.process(samples), float)[self.lag :][: len(signal)]


def denoiser(method, max_attenuation_db):
    with tempfile.TemporaryDirectory() as folder:
        spec = f'[enhancement]\nmethod = "{method}"\nmax_attenuation_db = {max_attenuation_db}\n'
        Path(folder, "stapes.toml").write_text(spec)
        return stapes.design(folder)


def ours(method, max_attenuation_db, engine="fixed"):
    design = denoiser(method, max_attenuation_db)
    return System(
        partial(stapes.process, design, engine=engine), design.delay_samples, design.device.block_samples
    )


def ecss_with_klt(max_attenuation_db):
    design = denoiser("ecss", max_attenuation_db).stages.ecss
    return System(
        lambda x: ReferenceEcss(design, klt=True).process(x.astype(float)), design.delay_samples, 16
    )


SYSTEMS = {
    "unprocessed": lambda: System(lambda samples: samples, 0, 0),
    "speexdsp": lambda: System(peers.speexdsp, peers.FRAME, peers.FRAME),
    "webrtc": lambda: System(peers.webrtc, 96, peers.FRAME),
    "ecss-26": lambda: ours("ecss", 26),
    "ecss-26-float": lambda: ours("ecss", 26, "reference"),
    "ecss-26-klt": lambda: ecss_with_klt(26),
    "rnnoise": lambda: System(peers.rnnoise, 2 * peers.FRAME, peers.FRAME),
    "tracker-26": lambda: ours("tracker", 26),
    "tracker-26-float": lambda: ours("tracker", 26, "reference"),
    "tracker-15": lambda: ours("tracker", 15),
    "learned-30": lambda: ours("learned", 30),
    "learned-15": lambda: ours("learned", 15),
}


def pesq_wb(speech, out):
    return pesq(RATE, speech, out, "wb")


def intelligibility(speech, out):
    return stoi(speech, out, RATE)


def si_sdr_db(speech, out):
    target = speech * (out @ speech) / (speech @ speech)
    return 10 * np.log10((target @ target) / np.sum((out - target) ** 2))


def step_seconds(system):
    """From a 20 dB rise in white noise until the attenuation stays within 3 dB of where it ends."""
    noise = np.random.default_rng(0).standard_normal(20 * RATE) * rms(-30)
    noise[: 5 * RATE] /= 10
    heard, out = (np.mean(x[5 * RATE :].reshape(-1, RATE // 4) ** 2, axis=1) for x in (noise, system(noise)))
    gains_db = 10 * np.log10(out / heard + 1e-12)
    late = np.flatnonzero(gains_db > gains_db[-20:].mean() + 3)
    return (late.max(initial=-1) + 1) / 4


class Trial:
    """One system on one set of material. Each column is computed only if asked for."""

    def __init__(self, system, training=False, level_dbfs=LEVEL_DBFS):
        self.system, self._mixtures, self._outputs = system, mixtures(training, level_dbfs), []
        self._clean = [speech * rms(level_dbfs) for speech in utterances(training)[:24]]

    def noisy(self, measure):
        self._outputs = self._outputs or [self.system(m.noisy)[LEAD:] for m in self._mixtures]
        return np.mean([measure(m.speech, out) for m, out in zip(self._mixtures, self._outputs, strict=True)])

    def cold(self, measure):
        """Speech starts at sample 0."""
        return np.mean([measure(m.speech, self.system(m.noisy[LEAD:])) for m in self._mixtures])

    def clean(self, measure):
        """No noise, and speech starts at sample 0."""
        return np.mean([measure(speech, self.system(speech)) for speech in self._clean])


COLUMNS = {
    "delay": ("Delay, ms", lambda t: f"{1000 * (t.system.lag + t.system.block) / RATE:.1f}"),
    "pesq": ("PESQ-WB", lambda t: f"{t.noisy(pesq_wb):.3f}"),
    "stoi": ("STOI", lambda t: f"{t.noisy(intelligibility):.3f}"),
    "si-sdr": ("SI-SDR, dB", lambda t: f"{t.noisy(si_sdr_db):.1f}"),
    "clean": ("Clean PESQ", lambda t: f"{t.clean(pesq_wb):.2f}"),
    "cold": ("Cold PESQ", lambda t: f"{t.cold(pesq_wb):.3f}"),
    "cold-stoi": ("Cold STOI", lambda t: f"{t.cold(intelligibility):.3f}"),
    "step": ("20 dB step, s", lambda t: f"{step_seconds(t.system):.2f}"),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    parser.add_argument("--columns", nargs="+", choices=COLUMNS, default=list(COLUMNS))
    parser.add_argument(
        "--levels", nargs="+", type=float, default=[LEVEL_DBFS], help="of the speech, in dBFS"
    )
    parser.add_argument("--training", action="store_true", help="use the material that is for tuning")
    options = parser.parse_args()
    titles, cells = zip(*(COLUMNS[name] for name in options.columns), strict=True)
    print(f"| System | Speech, dBFS | {' | '.join(titles)} |\n{'|---' * (len(titles) + 2)}|")
    for level in options.levels:
        for name in options.systems:
            trial = Trial(SYSTEMS[name](), options.training, level)
            print(f"| {name} | {level:g} | {' | '.join(cell(trial) for cell in cells)} |", flush=True)


if __name__ == "__main__":
    main()
