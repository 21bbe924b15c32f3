import csv
import json

import numpy as np
import pytest

import stapes
from speaking import LABELS, say, word_project, write_index
from stapes.generator.errors import InputError
from stapes.generator.readers.index import read_index
from stapes.sim.fixed.recogniser import FixedListener
from stapes.sim.signals import to_samples

BURST = to_samples(np.random.default_rng(0).standard_normal(9000) * np.repeat([10, 3000, 10], 3000))


def takes(speakers="abab", labels=LABELS):
    return [(speaker, labels[n % 3], say(n % 3, n)) for n, speaker in enumerate(speakers)]


def recognize(folder, rows, **options):
    summary = stapes.recognize(folder, write_index(folder / "index.csv", rows), folder / "out.csv", **options)
    with (folder / "out.csv").open(newline="", encoding="utf-8") as stream:
        return summary, list(csv.DictReader(stream))


@pytest.mark.parametrize("engine", ["reference", "fixed", "host", "cortex-m4"])
def test_the_table_is_the_index_with_each_clips_word(tmp_path, engine):
    rows = [*takes(), ("a", "", BURST), ("b", "", 0 * BURST), ("b", "", BURST[:9])]
    lessons = write_index(word_project(tmp_path) / "adapt.csv", takes("aaaaaa"))
    summary, table = recognize(tmp_path, rows, engine=engine, adapt=lessons)
    assert list(table[1].items()) == [
        ("file", "index1.wav"),
        ("speaker", "b"),
        ("label", "right"),
        ("recognized", "right"),
    ]
    assert [row["recognized"] for row in table] == [label for _, label, _ in rows]
    assert "7 clips, 3 rejected" in str(summary) and "0 of 4" in str(summary)
    assert "no clips of the speakers 'b'" in str(summary)


def test_without_rejection_any_sound_is_a_word(tmp_path):
    assert recognize(word_project(tmp_path), [("a", "", BURST)], reject=False)[0].words[0] in LABELS


def test_each_speaker_starts_afresh_learns_without_labels_and_is_then_frozen(tmp_path, monkeypatch):
    def spy(listener, frames, learn, reject, label):
        calls.append((learn, label, bool(listener.decoder.export().tolist() != fresh)))
        return decode(listener, frames, learn, reject, label)

    calls, decode = [], FixedListener._decode
    fresh = FixedListener(stapes.design(word_project(tmp_path))).decoder.export().tolist()
    monkeypatch.setattr(FixedListener, "_decode", spy)
    recognize(tmp_path, takes("aba"), adapt=write_index(tmp_path / "adapt.csv", takes("acab")))
    a = [(True, -1, False), (True, -1, True), (False, -1, True), (False, -1, True)]
    assert calls == [*a, (True, -1, False), (False, -1, True)]


def test_after_an_enhancer_the_key_waits_for_its_delay(tmp_path):
    """An enhancer that takes nothing away only delays, so it changes no score by much."""
    clip, enhancement = say(1)[1600:5600], {"method": "tracker", "max_attenuation_db": 0}
    after = stapes.design(word_project(tmp_path / "after", enhancement=enhancement))
    assert after.listens_to_output and after.delay_samples
    listeners = [FixedListener(design) for design in (after, stapes.design(word_project(tmp_path / "alone")))]
    delayed, direct = ([listener.hear_clip(clip) for _ in range(2)][1] for listener in listeners)
    assert delayed.frames == direct.frames
    assert delayed.scores == pytest.approx(direct.scores, rel=0.002)


def test_no_cell_is_a_formula(tmp_path):
    labels = ("=1+1", "-2", '@a,"b"')
    table = recognize(word_project(tmp_path, labels), takes("aaa", labels))[1]
    assert (
        [row["recognized"] for row in table] == [row["label"] for row in table] == ["'=1+1", "-2", '\'@a,"b"']
    )


def test_the_table_reads_back_as_the_index(tmp_path):
    labels = ("=1+1", "'=1+1", "'tis")
    index = write_index(word_project(tmp_path, labels) / "-0.csv", takes("@+-", ("=1+1", "''=1+1", "'tis")))
    stapes.recognize(tmp_path, index, tmp_path / "out.csv")
    clips = read_index(tmp_path / "out.csv")
    assert [clip.row for clip in clips] == [(f"-0{n}.wav", "@+-"[n], labels[n], labels[n]) for n in range(3)]
    assert clips[0].file == tmp_path / "-00.wav"


def test_only_its_own_output_is_replaced(tmp_path):
    word_project(tmp_path)
    assert [len(recognize(tmp_path, takes(speakers))[1]) for speakers in ("a", "aa")] == [1, 2]
    (tmp_path / "out.csv").write_text("mine")
    for name in ("out.csv", "index.csv"):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(InputError, match="in the way"):
            stapes.recognize(tmp_path, tmp_path / "index.csv", tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


def test_an_unknown_engine_is_bad_input(tmp_path):
    with pytest.raises(InputError, match="no engine 'z80'"):
        recognize(word_project(tmp_path), takes("a"), engine="z80")
    assert not (tmp_path / "out.csv").exists()


def test_verify_reports_on_the_users_words(tmp_path):
    labels = ("<b>$x^", "right", "نعم")
    rows = [*takes("aaaaaab", labels), ("b", "right", say(0)), ("b", "other", BURST)]
    index = write_index(word_project(tmp_path, labels) / "index.csv", rows)
    report = stapes.verify(tmp_path, words=index)
    facts, page = json.loads(report.json.read_text()), report.html.read_text()
    assert report.passed and facts["targets"]["cortex-m4"]["instructions_per_second"] > 1e6
    poll_cycles = facts["recognition"]["costs"]["cortex-m4"]["worst_poll_cycles"]
    assert facts["targets"]["cortex-m4"]["lowest_clock_hz"] > poll_cycles / 0.25
    assert "<h2>Words" in page and "longest decoding" in page
    second = facts["recognition"]["speakers"][1]
    assert {(0, 0), (1, 0)} < set(zip(second["said"], second["recognised"], strict=True))
    assert "1 errors in 8 clips" in page and "Error against words heard" in page and "<b>$x" not in page
