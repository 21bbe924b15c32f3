import csv

import numpy as np
import pytest
import soundfile
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from stapes.generator.errors import InputError
from stapes.generator.readers import index
from stapes.generator.readers.index import clip_samples, read_index

RAMP = np.arange(4000, dtype=np.int16)


@pytest.fixture(autouse=True)
def recording(tmp_path):
    soundfile.write(tmp_path / "a.wav", RAMP, 16000)


def read(path):
    return [(clip.file.name, clip.speaker, clip.label, clip.start, clip.end) for clip in read_index(path)]


@pytest.mark.parametrize(
    "text",
    [
        "file,speaker,label\na.wav,x,go on\n",
        "\ufeffFile;Speaker;LABEL\r\n\r\na.wav; x ;go on\r\n",
        "Takes, by file\n\nlabel\tfile\tspeaker\tstart\tend\ngo on\ta.wav\tx\n# more to come\n",
        'file speaker label\na.wav  x "go on"',
        "# file|speaker|label\na.wav|x|go on\n# file|speaker|label\n",
        'sep=,\n"file","speaker","label",\n".\\a.wav","x","go on",\n',
    ],
)
def test_ways_to_write_a_table(saved, text):
    assert read(saved(text)) == [("a.wav", "x", "go on", 0, None)]


def test_a_workbook(workbook):
    rows = [["Takes"], ["file", "speaker", "label", "start", "end"], ["a.wav", 7, 0, 10.0, 2000]]
    assert read(workbook(rows)) == [("a.wav", "7", "0", 10, 2000)]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text('a1 ,;|"#*%/\\\u2013\xa0\u0646').map(str.strip), st.sampled_from(",;\t|"))
def test_text_stays_as_it_was_written(tmp_path, text, separator):
    rows = [("label", "file", "speaker", "Notes"), (text, "a.wav", text, text)]
    with (tmp_path / "i.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows(rows)
    [clip] = read_index(tmp_path / "i.csv")
    assert [clip.header, clip.row, clip.label, clip.speaker] == [*rows, text, text]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("", "lists no clips"),
        ("b.wav,x,go", "line 2: there is no file"),
        ("b" * 5000 + ",x,go", "line 2: there is no file"),
        (",x,go", "line 2: names no file"),
        ("a.wav,x,go,0.25,0.75", "column 4: start is '0.25'"),
        ("a.wav,x,go,-1,5", "start is '-1'"),
        ('a.wav,x,go,0,"2,000"', "end is '2,000'"),
        ("a.wav,x,go,5,5", "not after start"),
        ("a.wav,x,go,on,0,5", "more cells than the header"),
        ('a.wav,x,"go\na.wav,x,stop', "line 2: a quotation mark"),
        ("a.wav,x,go,0,4001", "line 2: runs past the end .* 4000 samples"),
        ("a.wav,x,go,,3000", "both start and end"),
    ],
)
def test_bad_rows(saved, rows, message):
    with pytest.raises(InputError, match=message):
        clip_samples(read_index(saved("file,speaker,label,start,end\n" + rows)), 8000)


@pytest.mark.parametrize(
    ("header", "message"),
    [("file,label", "no column 'speaker'"), ("file,speaker,label,Label", "two columns")],
)
def test_bad_headers(saved, header, message):
    with pytest.raises(InputError, match=message):
        read_index(saved(header + "\na.wav,x"))


def test_start_and_end_count_the_files_own_samples_and_it_is_decoded_once(saved, monkeypatch):
    clips = read_index(saved("file,speaker,label,start,end\na.wav,x,,1000,3000\na.wav,x,,,\n"))
    assert [each.tolist() for each in clip_samples(clips, 16000)] == [RAMP[1000:3000].tolist(), RAMP.tolist()]
    calls, read_audio = [], index.read_audio
    monkeypatch.setattr(index, "read_audio", lambda *given: calls.append(given) or read_audio(*given))
    assert clip_samples(clips, 8000)[0] == pytest.approx(RAMP[1000:3000:2], abs=1)
    assert len(calls) == 1


def test_a_folder(tmp_path):
    with pytest.raises(InputError, match="no subfolder with audio"):
        read_index(tmp_path)
    for name in "go/1.WAV", "go/._1.wav", "go/notes.txt", "stop/x/2.flac", ".trash/3.wav":
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert read(tmp_path) == [("1.WAV", "", "go", 0, None), ("2.flac", "x", "stop", 0, None)]
    assert read_index(tmp_path)[1].row == ("stop/x/2.flac", "x", "stop")
