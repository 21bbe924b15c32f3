"""The adaptive canceller against CMSIS-DSP's `arm_lms_norm_q15`, on white noise and with no loop closed.

Both start from the model of one measured path, and learn another, cut to their taps.

depth  What each cancels in the last of 20 s. The peer's is the best over its step sizes.
speed  A sample's cost at 64 taps and blocks of 16, while both learn. Ours is the canceller and the shadow as
       they ship, without the howl guard. The peer's is that of its best build.
"""

import tempfile
from pathlib import Path

import cmsis
import numpy as np
from fir import SCORING, Cost
from tracking import RATE, design, heading, level_db, path, show

from stapes.generator.emit import block_functions, emit
from stapes.sim.engines.firmware import start_firmware
from stapes.sim.fixed.chain import FixedModel
from stapes.sim.fixed.identification import identify
from stapes.sim.signals import to_samples
from stapes.targets import all_targets

FIRST, SECOND = 1, 13
CORES = "cortex-m0plus", "cortex-m4", "cortex-m55", "rv32imc"
PEER_FILES = [
    "FilteringFunctions/arm_lms_norm_init_q15.c",
    "FilteringFunctions/arm_lms_norm_q15.c",
    "CommonTables/arm_common_tables.c",
]
PEER_HARNESS = """\
#include "dsp/filtering_functions.h"

size_t harness_call(uint32_t command, const uint8_t *in, size_t size, uint8_t *out)
{
    static arm_lms_norm_instance_q15 lms;
    static __ALIGNED(8) q15_t taps[256], history[512], estimate[16];
    q15_t *words = (q15_t *)in;
    if (command == 0) { /* the step, then the taps */
        memcpy(taps, words + 1, size - 2);
        arm_lms_norm_init_q15(&lms, size / 2 - 1, taps, history, words[0], 16, 0);
        return 0;
    }
    for (size_t n = 0; n < size / 4; n += 16) /* a block that is played, then its echo */
        arm_lms_norm_q15(&lms, words + 2 * n, words + 2 * n + 16, estimate, (q15_t *)out + n, 16);
    return size / 2;
}
"""


def noise(level_dbfs, seconds):
    samples = np.random.default_rng(0).standard_normal(int(seconds * RATE))
    return to_samples(32768 * 10 ** (level_dbfs / 20) * samples)


def echo_of(aid, played):
    """What was played as the first tap meets it, and its echo."""
    delay, taps = aid.stages.canceller.delay_samples, len(aid.stages.canceller.taps.real)
    delayed = np.pad(played, (delay, 0))[: len(played)]
    return delayed, to_samples(np.convolve(delayed, path(SECOND)[delay : delay + taps])[: len(played)])


def peer_messages(program, aid, played, step_q15):
    """Start the peer, and give the messages that take it through the sound."""
    start = np.round(32768 * aid.stages.canceller.taps.real[::-1])
    program.call(0, np.array([step_q15, *start], "<i2").tobytes())
    pairs = np.stack([signal.reshape(-1, 16) for signal in echo_of(aid, played)], axis=1).astype("<i2")
    return [part.tobytes() for part in np.array_split(pairs, max(len(pairs) // 256, 1))]


def depth(harness, workdir):
    heading("White noise, dBFS", "Stapes cancels, dB", "arm_lms_norm_q15, dB", "Its best step")
    aid = design((FIRST,))
    with cmsis.builds(all_targets()["cortex-m4"])[0].start(PEER_FILES, harness, workdir) as program:
        for level in (-45, -30, -26, -12):
            played, theirs = noise(level, 20), {}
            echo = echo_of(aid, played)[1]
            for step in (1024, 4096, 8192, 16384, 32767):
                replies = b"".join(program.call(1, m) for m in peer_messages(program, aid, played, step))
                theirs[step] = level_db(echo[-RATE:], np.frombuffer(replies, "<i2")[-RATE:])
            ours, best = (
                level_db(echo[-RATE:], identify(aid, played, echo)[-RATE:]),
                max(theirs, key=theirs.get),
            )
            show(level, f"{ours:.1f}", f"{theirs[best]:.1f}", f"{best / 32768:.3g}")


def our_cost(aid, target, sound, workdir):
    for name, content in emit(aid, target).items():
        (workdir / name).parent.mkdir(parents=True, exist_ok=True)
        (workdir / name).write_bytes(content)
    model, functions = FixedModel(aid, path(SECOND)), block_functions(aid)
    heard = model.process(sound).heard
    with start_firmware(workdir, aid, model.probes, target) as firmware:
        totals = []
        for function in functions["canceller"] + functions["shadow"]:
            firmware.reset()
            totals.append(firmware.count(function, heard))
    return Cost(*np.sum(totals, axis=0) / len(sound), "")


def peer_costs(aid, target, played, harness, workdir):
    for build in cmsis.builds(target):
        with build.start(PEER_FILES, harness, workdir) as program:
            (message,) = peer_messages(program, aid, played, 4096)
            run = program.count("arm_lms_norm_q15", 1, message)
            yield Cost(run.instructions.sum() / len(played), run.cycles.sum() / len(played), str(build))


def speed(harness, workdir):
    print(f"Instructions / estimated cycles a sample. {SCORING}\n")
    heading("Core", "Stapes", "arm_lms_norm_q15", "Speed-up", "Its best build")
    aid = design((FIRST,), "taps = 64")
    for target in map(all_targets().get, CORES):
        ours = our_cost(aid, target, noise(-50, 0.6), workdir / target.name)
        costs = peer_costs(aid, target, noise(-26, 0.1), harness, workdir)
        peer = min(costs, key=lambda cost, target=target: cost.score(target))
        show(target.name, ours, peer, f"{peer.score(target) / ours.score(target):.2f}", peer.build)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        (harness := Path(scratch, "peer.c")).write_text(PEER_HARNESS)
        for part in (speed, depth):
            part(harness, Path(scratch))
            print(flush=True)


if __name__ == "__main__":
    main()
