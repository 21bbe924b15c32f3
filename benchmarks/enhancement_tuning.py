"""Finds the tracker's constants by gradient descent on training material. Needs jax and optax.

Run it again after any change to the rule, the band analysis or the band filter.
"""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import optax
from enhancement import denoiser
from enhancement_material import LEAD, SPEECH, Mixture, mixtures

from stapes.generator.design.tracker import KNOTS_HZ, Tuning
from stapes.sim.learning.engine import filtered
from stapes.sim.learning.loss import intelligibility, quality, snr_db
from stapes.sim.reference.analysis import ReferenceAnalysis
from stapes.sim.reference.tracker import Rule, silence

STEPS = 400
START = Tuning(10, 200, 100, 400, 2, 15, 0.5, 1, 3, 1, 1, (0,) * len(KNOTS_HZ), (-3.5,) * len(KNOTS_HZ))
NOISY, CLEAN = 10, 2  # utterances in a step
STAGES = denoiser("tracker", 26).stages


def tuning_of(free):
    """The single numbers are positive, so they move by ratios."""
    return Tuning(
        *(
            tuple(2 * step + first for step, first in zip(steps, start, strict=True))
            if isinstance(start, tuple)
            else start * jnp.exp(steps / 2)
            for start, steps in zip(START, free, strict=True)
        )
    )


def loss(free, speech, signals, levels):
    """On quality alone the rule turns into an equaliser, which PESQ forgives; the SNR prevents that."""
    design = replace(STAGES.tracker, tuning=tuning_of(free))
    gains = jax.vmap(lambda rows: jax.lax.scan(Rule(design, jnp).step, silence(design), rows)[1])(levels)
    out = filtered(STAGES.bands, gains, signals)[:, LEAD:]
    speech = speech[:, : out.shape[1]]
    qualities, snrs_db = quality(speech, out), snr_db(speech, out)
    noisy = qualities[:NOISY] + 1.5 * intelligibility(speech[:NOISY], out[:NOISY]) + 0.03 * snrs_db[:NOISY]
    return -noisy.mean() - (0.06 * qualities[NOISY:] + 0.004 * snrs_db[NOISY:]).mean()


def examples(material):
    signals = np.round([mixture.noisy for mixture in material])
    levels = [ReferenceAnalysis(STAGES.analysis).process(signal) for signal in signals]
    return [np.array(x, np.float32) for x in ([mixture.speech for mixture in material], signals, levels)]


def main():
    # Seed 0 is left for `enhancement.py --training`.
    material = mixtures(training=True, seed=1) + mixtures(training=True, seed=2)
    noisy = examples(material)
    clean = examples([Mixture(mixture.speech, np.zeros(LEAD + SPEECH)) for mixture in material[::3]])
    optimiser = optax.adam(optax.cosine_decay_schedule(0.06, STEPS), 0.8, 0.95)

    @jax.jit
    def improve(free, state, *batch):
        changes, state = optimiser.update(jax.grad(loss)(free, *batch), state)
        return optax.apply_updates(free, changes), state

    free, random = [jnp.zeros(np.shape(start)) for start in START], np.random.default_rng(0)
    state = optimiser.init(free)
    for _ in range(STEPS):
        some, others = random.choice(len(noisy[0]), NOISY), random.choice(len(clean[0]), CLEAN)
        batch = (np.concatenate([a[some], b[others]]) for a, b in zip(noisy, clean, strict=True))
        free, state = improve(free, state, *batch)
    for name, value in tuning_of(free)._asdict().items():
        print(name, "=", ", ".join(f"{x:.3g}" for x in np.atleast_1d(value)))


if __name__ == "__main__":
    main()
