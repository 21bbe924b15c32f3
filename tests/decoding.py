"""A made-up vocabulary and its speakers, and the decoder's C on its own."""

from functools import cache
from types import SimpleNamespace

import numpy as np

from stapes.generator.design.decoder import Decision, design_decoder
from stapes.generator.design.frontend import FRAME_SCALES
from stapes.generator.render import render
from stapes.generator.spec import Recognition
from stapes.generator.words.model import Hmms, Priors, WordModel
from stapes.generator.words.tree import grow_tree
from stapes.sim.engines.program import build_program
from stapes.targets import all_targets

SPREADS = np.r_[np.geomspace(12, 1, 13), np.geomspace(2, 0.2, 13)]
HARNESS = """\
#include "d_decoder_calls.h"
static d_decoder d;
static int16_t frames[400 * 27];
size_t harness_call(uint32_t command, const uint8_t *bytes, size_t size, uint8_t *reply) {
    const int32_t *in = (const int32_t *)bytes;
    int32_t *out = (int32_t *)reply;
    const int count = (int)size / 4;
    if (command == 0) {
        for (size_t i = 0; i < sizeof d; i++) ((volatile uint8_t *)&d)[i] = 0xA5;
        d_decoder_reset(&d);
        *out++ = sizeof d;
    } else if (command == 1) {
        for (int i = 3; i < count; i++) frames[i - 3] = (int16_t)in[i];
        d_decoder_hear(&d, frames, (count - 3) / 27, in[0], in[1], in[2]);
        *out++ = d.word, *out++ = d.accepted, *out++ = d.confidence_q4;
        for (size_t i = 0; i < sizeof d.scores_q4 / 4; i++) *(volatile int32_t *)out++ = d.scores_q4[i];
    } else if (command == 2) {
        for (int i = 0; i < VALUES; i++) *out++ = d_decoder_export(&d, i);
    } else {
        for (int i = 0; i < count; i++) if (!d_decoder_check(i, in[i])) return 0;
        for (int i = 0; i < count; i++) d_decoder_import(&d, i, in[i]);
        d_decoder_rebuild(&d);
        *out++ = 1;
    }
    return (size_t)((uint8_t *)out - reply);
}
"""


@cache
def word_model(words=3, speakers=5, narrowest=0.3):
    rng = np.random.default_rng(words)
    shape = (8 * words + 1, 2, 26)
    means = SPREADS * (0.5 * rng.standard_normal((shape[0], 1, 26)) + 0.2 * rng.standard_normal(shape))
    variances = (SPREADS * rng.uniform(narrowest, 0.8, shape)) ** 2
    hmms = Hmms(means, variances, rng.dirichlet([9, 9], shape[0]), rng.uniform(0.7, 0.9, shape[0]))
    tree = grow_tree(hmms)
    biases = 0.3 * SPREADS * rng.standard_normal((speakers, len(tree.parents), 26))
    ratios = rng.uniform(0.7, 1.3, biases.shape)
    priors = Priors(biases.mean(0), ratios.mean(0), 5 / SPREADS**2 * ratios[0], biases, ratios)
    return WordModel(tuple(map(str, range(words))), hmms, hmms, tree, priors)


def decoder(model=None, adaptation="quasi-bayes", **settings):
    return design_decoder(
        model or word_model(), Recognition.model_construct(adaptation=adaptation, **settings)
    )


def utterances(count, model=None, accent=0.4, voice=0, hold=6):
    """Pairs of a word and its frames. A voice moves each state by `accent` spreads in every dimension."""
    hmms, rng = (model or word_model()).normalised, np.random.default_rng(voice)
    means = hmms.means + accent * SPREADS * rng.standard_normal((len(hmms.means), 1, 26))
    for word in rng.integers(len(means) // 8, size=count).tolist():
        states = np.repeat([-1, *range(8 * word, 8 * word + 8), -1], rng.integers(hold // 2, hold + 3, 10))
        mixtures = rng.integers(2, size=len(states))
        features = rng.normal(means[states, mixtures], np.sqrt(hmms.variances[states, mixtures]))
        yield word, np.round(np.c_[features, 60 + 20 * (states >= 0)] * FRAME_SCALES).astype(np.int16)


def extremes():
    """The longest utterances, at the ends of int16."""
    rng = np.random.default_rng(0)
    spike = np.full((200, 27), -32768, np.int16)
    spike[100] = 32767
    return [spike, ~spike, rng.choice([-32768, 32767], (230, 27)).astype(np.int16)]


def corner_states(design):
    """States that pass the check but that no speech could give: each value at an end of its range."""
    fields = design.adaptation.fields.values()
    lows, highs = (np.concatenate([np.full(f.size, f[end]) for f in fields]) for end in (2, 3))
    rng = np.random.default_rng(0)
    yield from (lows, highs, rng.integers(lows, highs + 1))
    for _ in range(4):
        yield np.where(np.repeat(rng.integers(2, size=len(fields)), [f.size for f in fields]), lows, highs)


class CDecoder:
    """The emitted C, with the calls of FixedDecoder."""

    def __init__(self, design, folder, target="portable", **options):
        values = {"design": SimpleNamespace(recogniser=SimpleNamespace(decoder=design))}
        values |= {"p": "d", "P": "D", "version": "0", "target": all_targets()[target]}
        folder.mkdir(exist_ok=True)
        for name in [f"{name}.c" for name in design.sources] + ["ops.h", "decoder.h", "decoder_calls.h"]:
            (folder / f"d_{name}").write_text(render(f"templates/{name}.j2", **values))
        (folder / "d.h").write_text('#include <stddef.h>\n#include <stdint.h>\n#include "d_decoder.h"\n')
        (folder / "harness.c").write_text(f"#define VALUES {design.adapted_words}\n{HARNESS}")
        sources = [folder / f"d_{name}.c" for name in design.sources]
        self.program = build_program(sources, [folder / "harness.c"], [], values["target"], folder, **options)
        self.ram_bytes = int(self._call(0)[0])

    def _call(self, command, words=()):
        return np.frombuffer(self.program.call(command, np.asarray(words, "<i4").tobytes()), "<i4")

    def hear(self, frames, learn, reject, label=-1):
        reply = self._call(1, np.r_[learn, reject, label, frames.ravel()])
        return Decision(*reply[:3].tolist(), reply[3:])

    def instructions(self, frames):
        """To hear an utterance and learn from it."""
        message = np.r_[1, 0, -1, frames.ravel()].astype("<i4").tobytes()
        return int(self.program.measure("d_decoder_hear", 1, message).instructions[0])

    def export(self):
        return self._call(2)

    def restore(self, words):
        return len(self._call(3, words)) == 1

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.program.close()


def hear_alike(first, second, *arguments):
    """Both hear an utterance, and must decide and learn the same."""
    one, other = first.hear(*arguments), second.hear(*arguments)
    assert one[:3] == other[:3]
    np.testing.assert_array_equal(one.scores, other.scores)
    np.testing.assert_array_equal(first.export(), second.export())
    return one
