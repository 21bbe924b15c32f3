"""The recogniser in use: words in a stream, false accepts, costs, and listening after an enhancer.

    python benchmarks/listening.py [stream] [false-accepts] [costs] [enhancer] [--tuning]

The models, speakers and takes are those of words.py. With --tuning, fold 0 and the even-numbered files of
training/ stand in for folds 1 and 2 and the odd-numbered files, which are the ones scored. The
word boundaries were tuned on fold 0, in the same car and babble recordings as are used here.
"""

import json
import sys
import tempfile
import zlib
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import words

import stapes
from stapes.generator.readers.audio import read_audio
from stapes.generator.words.noise import excerpt
from stapes.sim.checks.recognition import count_costs
from stapes.sim.engines.listener import start_listener
from stapes.sim.fixed.recogniser import FixedListener
from stapes.sim.listener import NO_WORD
from stapes.sim.reference.ecss import ReferenceEcss
from stapes.sim.signals import to_samples, whole_blocks
from stapes.sim.spoken import recorded_takes

RATE_HZ = words.RATE_HZ
TUNING = "--tuning" in sys.argv
FOLDS = (words.TUNING_FOLD,) if TUNING else words.SCORED_FOLDS
PRIORS = ("static", "non-informative", "adaptive")
SELECTIONS = ("bottom-up", "confidence", "description-length", "two-pass", "multi-pass")


def design(model, rate_hz=RATE_HZ, more=""):
    with tempfile.TemporaryDirectory() as folder:
        text = (
            f"[device]\nsample_rate_hz = {rate_hz}\n[recognition]\nmodel = {json.dumps(str(model))}\n{more}"
        )
        Path(folder, "stapes.toml").write_text(text)
        return stapes.design(folder)


def rng_of(session):
    """Each speaker draws their own recording of the noise."""
    return np.random.default_rng(zlib.crc32(session.speaker.encode()))


def joined(items, noise, snr_db, rng):
    """Clips with 0.5 to 1 s between them, in unbroken noise; and the sample at which each starts.

    The noise is set against the clips' mean power. A clip's own background fades in and out.
    """
    parts = []
    for _, clip in items:
        fade = np.minimum(np.minimum(np.arange(len(clip)), np.arange(len(clip))[::-1]) / 160, 1)
        parts.append(np.pad(clip * fade, (0, rng.integers(RATE_HZ // 2, RATE_HZ))))
    starts = 2 * RATE_HZ + np.cumsum([0, *map(len, parts)])
    sound = np.concatenate([np.zeros(2 * RATE_HZ), *parts])
    power = np.mean([np.mean(clip.astype(float) ** 2) for _, clip in items]) / 10 ** (snr_db / 10)
    return whole_blocks(to_samples(sound + excerpt(noise, len(sound), power, rng)), 16), starts


def stream_counts(device, session, noise, snr_db):
    """The adapting takes and then the scored ones, in one stream that is learned from throughout."""
    items = session.adapt + session.test
    sound, starts = joined(items, noise, snr_db, rng_of(session))
    found = [[] for _ in items]
    for word in FixedListener(device).hear(sound):
        middle = word.end_sample - word.frames * RATE_HZ // 200
        found[max(np.searchsorted(starts[:-1] - RATE_HZ // 4, middle) - 1, 0)].append(word.index)
    counts = Counter()
    for (said, _), heard in list(zip(items, found, strict=True))[len(session.adapt) :]:
        accepted = [index for index in heard if index != NO_WORD]
        kind = (
            "right" if accepted == [said] else "wrong" if accepted else "rejected" if heard else "not found"
        )
        counts[kind] += 1
    return counts


def stream():
    kinds = ("right", "wrong", "rejected", "not found")
    print(f"{'% of words in a stream':28}" + "".join(f"{kind:>11}" for kind in kinds))
    for kind, snr_db in [("car", 40), ("car", 20), ("car", 10), ("babble", 20), ("babble", 10)]:
        counts = Counter()
        for fold in FOLDS:
            device = design(words.model_file(fold))
            for session in words.sounds(fold, "clean"):
                counts += stream_counts(device, session, words.noises(kind), snr_db)
        shares = "".join(f"{100 * counts[kind] / counts.total():11.1f}" for kind in kinds)
        print(f"{f'{kind} noise at {snr_db} dB':28}{shares}", flush=True)


def false_accepts():
    """Each file is heard by a fresh device, so that nothing is learned from an earlier false accept."""
    print(f"{'Sound with no commands':28}{'hours':>8}{'utterances':>12}{'accepted':>10}{'an hour':>9}")
    for kind in ("speech", "noise"):
        files = sorted(words.data().glob(f"training/{kind}/*.flac"))[not TUNING :: 2]
        sounds = [whole_blocks(read_audio(file, RATE_HZ)[0], 16) for file in files]
        hours, heard = len(FOLDS) * sum(map(len, sounds)) / RATE_HZ / 3600, []
        for fold in FOLDS:
            listener = FixedListener(design(words.model_file(fold)))
            for sound in sounds:
                listener.init()
                heard += listener.hear(sound)
        accepted = sum(word.index != NO_WORD for word in heard)
        print(f"{kind:28}{hours:8.2f}{len(heard):12}{accepted:10}{accepted / hours:9.0f}", flush=True)


def costs():
    """The ten digits at 16 kHz on the Cortex-M4: polling alone, with the key held for each clip."""
    index = words.data() / "digits/arabic_digits/index.csv"
    choices = [f'prior = "{p}"\nselection = "{s}"' for p in PRIORS for s in SELECTIONS]
    print(f"{'':40}{'M instr./s':>11}{'longest, M cycles':>19}{'RAM, B':>9}{'flash, B':>10}{'saved, B':>10}")
    with tempfile.TemporaryDirectory() as folder:
        stapes.train([index], model := Path(folder, "digits.npz"))
        takes = recorded_takes(design(model, 16000).recogniser, index)[0][0]
        for choice in ['adaptation = "none"', 'adaptation = "regression"', *choices]:
            device = design(model, 16000, choice)
            with start_listener(device, "cortex-m4") as listener:
                cost = count_costs(listener, takes, 15)
            print(
                f"{', '.join(choice.split(chr(34))[1::2]):40}{cost.instructions_per_second / 1e6:11.2f}"
                f"{cost.worst_poll_cycles / 1e6:19.1f}{listener.state_bytes + cost.stack_bytes:9}"
                f"{listener.program.flash_bytes:10}{device.recogniser.saved_bytes:10}",
                flush=True,
            )


def in_float(klt):
    """Only the reference can use the KLT."""
    return lambda device, sound: to_samples(
        ReferenceEcss(device.stages.ecss, klt=klt).process(sound.astype(float))
    )


def enhancer():
    """Forced choice in unbroken car noise, 10 dB below the mean power of the speaker's clips."""
    methods = {
        "none": ("", lambda _, sound: sound),
        "tracker": ("tracker", stapes.process),
        "ecss": ("ecss", stapes.process),
        "ecss in float, DCT": ("ecss", in_float(klt=False)),
        "ecss in float, KLT": ("ecss", in_float(klt=True)),
    }
    print(f"{'Word error, %':28}{'as trained':>12}{'adapted':>10}")
    for name, (method, enhance) in methods.items():
        wrong = []
        for fold in FOLDS:
            device = design(words.model_file(fold), more=method and f'[enhancement]\nmethod = "{method}"')
            for session in words.sounds(fold, "clean"):
                half = replace(session, adapt=session.adapt[:50], test=session.test[:50])  # the KLT is slow
                wrong += _errors(device, enhance, FixedListener(design(words.model_file(fold))), half)
        unadapted, adapted = 100 * np.mean(wrong, axis=0)
        print(f"{name:28}{unadapted:12.1f}{adapted:10.1f}", flush=True)


def _errors(device, enhance, listener, session):
    """For each test take: whether it is wrong before adapting, and after."""
    items, delay = session.adapt + session.test, device.delay_samples
    clean = np.concatenate([np.zeros(2 * RATE_HZ), *(clip for _, clip in items), np.zeros(RATE_HZ)])
    rng, power = rng_of(session), np.mean(clean**2)
    noise = excerpt(words.noises("car"), len(clean), power / 10 ** (words.SNR_DB / 10), rng)
    heard = enhance(device, whole_blocks(to_samples(clean + noise), 16))[2 * RATE_HZ + delay :]
    clips = np.split(heard, np.cumsum([len(clip) for _, clip in items]))[:-1]

    def test():
        listener.freeze(True)
        said = [word for word, _ in session.test]
        return [
            listener.hear_clip(clip).nearest != word
            for word, clip in zip(said, clips[-len(said) :], strict=True)
        ]

    listener.reject(False)
    before = test()
    listener.freeze(False)
    for clip in clips[: len(session.adapt)]:
        listener.hear_clip(clip)
    return list(zip(before, test(), strict=True))


if __name__ == "__main__":
    parts = {"stream": stream, "false-accepts": false_accepts, "costs": costs, "enhancer": enhancer}
    for name in [name for name in parts if name in sys.argv] or parts:
        parts[name]()
        print()
