"""No howl and no sample over the limit."""

from dataclasses import dataclass

import numpy as np

from stapes.generator.arrays import Samples
from stapes.generator.design.chain import Design, Wearer
from stapes.generator.design.spectrum import db

from ..trials import GUARDED_TAIL_S, Trial
from . import Check

_TAIL_S = 0.2
_RINGING = 8  # a stable loop, even one near its edge, raises noise by less than this


@dataclass(frozen=True)
class RingOut:
    """The end of a trial that ends in quiet."""

    trial: str
    level_db_spl: float
    howls: bool


def ring_out(design: Design, trial: Trial, out: Samples, open_out: Samples) -> RingOut:
    """`open_out` is the output for the same sound in open loop.

    A guarded loop is judged by the median of several tails, which a howl of under 0.2 s cannot reach.
    """
    assert design.stages.limiter and design.device.output_full_scale_db_spl
    tail, count = (
        int(_TAIL_S * design.device.sample_rate_hz),
        round(GUARDED_TAIL_S / _TAIL_S) if trial.guarded else 1,
    )
    tails = np.array([out, open_out], float)[:, -count * tail :].reshape(2, count, tail)
    rms, open_rms = np.median(np.sqrt(np.mean(tails**2, axis=2)), axis=1)
    peak, open_peak = np.median(np.abs(tails).max(axis=2), axis=1)
    howls = rms > 1 + _RINGING * open_rms or peak > 0.9 * design.stages.limiter.limit > 4 * open_peak
    level_db_spl = design.device.output_full_scale_db_spl + float(db(rms * np.sqrt(2) / 32768))
    return RingOut(trial.name, max(level_db_spl, 0), bool(howls))


def howl_check(design: Design, ring_outs: list[RingOut]) -> Check:
    howls = [f"at {end.level_db_spl:.0f} dB SPL with {end.trial}" for end in ring_outs if end.howls]
    paths = len(design.paths)
    quiet = f"rings out on {paths} {'path' if paths == 1 else 'paths'} and with none"
    if changes := len(ring_outs) - paths - 1:
        quiet += f", and after {changes} changes of path, which may howl briefly"
    return Check("No howl in closed loop", not howls, f"howls {'; '.join(howls)}" if howls else quiet)


def limit_check(limit: int, peak: int) -> Check:
    return Check("Output within the limit", peak <= limit, f"the largest sample is {peak}, the limit {limit}")


def certificate_check(wearer: Wearer, adapts: bool) -> Check:
    certificate = wearer.certificate
    detail = (
        f"the integer filters keep {certificate.margin_db:.2f} dB of margin at every frequency"
        if certificate.bound.parts
        else "the spec says that there is no acoustic path"
    )
    if adapts:
        detail += ": proved when frozen, simulated when adapting"
    beyond_db = certificate.bound.margin_db - certificate.margin_db
    if beyond_db > 0 and certificate.extra_gain_db:
        detail = f"as asked, the gain passes the proof by {beyond_db:.1f} dB; that rests on simulation"
    return Check("Stability certificate", beyond_db <= certificate.extra_gain_db, detail)
