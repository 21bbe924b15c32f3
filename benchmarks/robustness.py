"""For recognition.py: adaptation under bad lessons, a new wearer and small vocabularies, in fixed point."""

from collections import defaultdict
from functools import cache
from itertools import cycle, islice

import numpy as np
import words
from rejection import PIECE_FRAMES, design, first_words

from stapes.generator.design.frontend import RATE_HZ, design_frontend
from stapes.sim.fixed.decoder import FixedDecoder
from stapes.sim.fixed.frontend import clip_features
from stapes.sim.signals import to_samples
from stapes.training import read_noise

BAD_CLIPS = 200
CONDITIONS = ("clean", "babble")
SMALL_VOCABULARIES = (2, 3, 5)


@cache
def pieces(kind, tuning):
    """Seconds of talk or noise. The scored folds get none that the gate was fitted on."""
    found = []
    for file in sorted((words.data() / ("training" if tuning else "") / kind).rglob("*.flac")):
        frames = clip_features(design_frontend(RATE_HZ), to_samples(read_noise(file)[: 30 * RATE_HZ]))
        found += [frames[at - PIECE_FRAMES : at] for at in range(PIECE_FRAMES, len(frames), PIECE_FRAMES)]
    return found


def teach(decoder, clips, reject=False):
    for frames in clips:
        decoder.hear(frames, True, reject)


def error(decoder, items):
    return 100 * np.mean([decoder.hear(frames, False, False).word != word for word, frames in items])


def sounds(items):
    return [frames for _, frames in items]


def bad_lessons(decoder, fold, session, index):
    rng = np.random.default_rng(index)
    decoder.reset()
    teach(decoder, sounds(session.adapt))
    good = decoder.export()
    decoder.restore(good)
    yield "100 good words", error(decoder, session.test)
    lessons = {"one word": [frames for word, frames in session.adapt if word == session.adapt[0][0]]}
    for name, kind in (("noise", "noise"), ("talk", "speech")):
        found = pieces(kind, fold == words.TUNING_FOLD)
        lessons[name] = [found[i] for i in rng.permutation(len(found))]
    for name, reject in (("one word", False), ("noise", False), ("talk", False), ("talk", True)):
        decoder.restore(good)
        teach(decoder, islice(cycle(lessons[name]), BAD_CLIPS), reject)
        yield f"then {BAD_CLIPS} clips of {name}{', rejection on' * reject}", error(decoder, session.test)


def new_wearer(decoder, earlier, session):
    """With rejection on, which is when a gate can lock a voice out."""
    for name, before in (
        ("from a reset", []),
        ("after another's 200 clean words", earlier.adapt + earlier.test),
    ):
        decoder.reset()
        teach(decoder, sounds(before + session.adapt), True)
        yield f"100 words {name}, rejection on", error(decoder, session.test)


def small_vocabulary(decoder, session, size):
    known = [(word, frames) for word, frames in session.test if word < size]
    decoder.reset()
    yield f"{size} words, before adapting", error(decoder, known)
    teach(decoder, [frames for word, frames in session.adapt if word < size])
    yield f"{size} words, after 5 takes of each", error(decoder, known)


def runs(fold, method):
    model, clean = words.model(fold), words.sessions(fold, "clean")
    decoder = FixedDecoder(design(model, method))
    sizes = SMALL_VOCABULARIES if method == "regression" else ()  # the tree would need training again
    small = {size: FixedDecoder(design(first_words(model, size), method)) for size in sizes}
    for condition in words.CONDITIONS:
        for index, session in enumerate(words.sessions(fold, condition)):
            found = [*bad_lessons(decoder, fold, session, index)] if condition in CONDITIONS else []
            found += new_wearer(decoder, clean[index - 1], session) if condition == "mic" else []
            for size, each in small.items():
                found += small_vocabulary(each, session, size)
            yield from ((name, condition, value) for name, value in found)


def report(folds, method):
    errors = defaultdict(lambda: defaultdict(list))
    for fold in folds:
        for name, condition, value in runs(fold, method):
            errors[name][condition].append(value)
    print(f"\nWord error, %, of `{method}`: the mean over speakers, and the worst.\n")
    print("| Run |", " | ".join(words.CONDITIONS), "|")
    print("|---" * (len(words.CONDITIONS) + 1) + "|")
    for name, row in errors.items():
        cells = (f"{np.mean(row[c]):.1f} ({max(row[c]):.0f})" if row[c] else "" for c in words.CONDITIONS)
        print(f"| {name} |", " | ".join(cells), "|", flush=True)
