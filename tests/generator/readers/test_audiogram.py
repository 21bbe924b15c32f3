import json
import zipfile

import pytest

from stapes.generator.errors import InputError
from stapes.generator.readers.audiogram import audiogram_of, read_audiogram
from stapes.generator.readers.ears import read_ears

LEFT = {250: 20, 1000: 32.5, 6000: 50}


def levels(audiogram):
    return dict(zip(audiogram.frequencies_hz, audiogram.thresholds_db_hl, strict=True))


@pytest.mark.parametrize(
    "text",
    [
        "250,20\n1000,32.5\n6000,50",
        "6000,50\n250,20\n1000,32.5",
        "0.25,20\n1,32.5\n6,50",
        "250 Hz  20 dB\n1 kHz  32.5 dB HL\n6k  50",
        "\ufeffEar, 12 May\r\n\r\nFREQUENZ;HL\r\n250;20\r\n;\r\n1.000;32,5\r\n6.000;50\r\nPTA;34\r\n",
        'Hz,dB HL\n250,20\n"1,000",32.5\n"6,000",50\nPrinted on Monday',
        "# frequency threshold\n2.5e+02 20\n#500 90\n1e+03 32.5\n6e+03 50",
        "frequency,right,left\nkHz,dB HL,dB HL\n0.25,5,20\n1,5,32.5\n6,5,50",
        "leftEar,Hz,rightEar\n20,250,NR\n32.5,1000,\n50,6000,NR",
        ",f,L,R,notes\n0,250,20,5,ok\n1,1000,32.5,5,\n2,6000,50,5,tired",
        "250,1000,6000\n20,32.5,50",
        "0.25,1,6\n20,32.5,50",
        "Frequency (Hz),250,1k,6 kHz\nRight ear,5,5,5\nLeft ear,20,32.5,50",
        "id,age,R250,R1k,R6k,PTA,L250,L1k,L6k\n7,64,5,5,5,5,20,32.5,50",
        "name,ear,250,1000,6000\nP1,right,5,5,5\n,left,20,32.5,50",
        "ear,freq,threshold\nR,250,5\nL,250,20\nR,1000,5\nL,1000,32.5\nL,6000,50",
        "ear,test,250,1000,6000\nleft,bone,5,5,5\nleft,air,20,32.5,50",
        "Hz,left,left UCL\n250,20,100\n1000,32.5,100\n6000,50,110",
        "Hz,left,no_response\n250,20,0\n1000,32.5,0\n6000,50,0\n8000,110,1",
    ],
)
def test_forms_of_one_audiogram(saved, text):
    assert levels(read_audiogram(saved(text), ear="left")) == LEFT


def test_workbook(workbook):
    rows = [["Clinic"], [], [None, "Hz", "Left"], *([None, f, level] for f, level in LEFT.items())]
    assert levels(read_audiogram(workbook(rows))) == LEFT
    with pytest.raises(InputError, match="cell C7: '=C6' is not a finite number"):
        read_audiogram(workbook([*rows, [None, 8000, "=C6"]]))


@pytest.mark.parametrize("mark", ["NR", "n.r.", "110 NR", ">110", "110+", "666", "888", "", "-", "n/a"])
def test_marks_are_named_and_never_fitted(saved, mark):
    audiogram = read_audiogram(saved(f"Hz,dB\n250,20\n500,{mark}\n1000,32.5\n6000,50"))
    assert levels(audiogram) == LEFT
    assert [note.split(":")[0] for note in audiogram.notes] == ["500 Hz is left out"]


def test_notes_name_a_slip_and_held_frequencies(saved):
    notes = read_audiogram(saved("500,45\n1000,5\n2000,30\n4000,55")).notes
    assert len(notes) == 3
    assert "45 dB HL at 500 Hz to 5 dB HL at 1000 Hz" in notes[0]
    assert notes[1].startswith("250 Hz is outside")
    assert notes[2].startswith("6000 Hz is outside")


@pytest.mark.parametrize(
    ("text", "choice", "message"),
    [
        ("id,250,500\nA,1,2\nB,3,4", {}, "fitting.listener.*to one of 'A', 'B'"),
        ("id,250,500\nA,1,2", {"listener": "B"}, "chosen listener is 'B'.*'A'"),
        ("Hz,left,right\n250,1,2\n500,3,4", {}, "both ears; set fitting.ear"),
        ("Hz,left\n250,1\n500,3", {"ear": "right"}, "only the left ear"),
        ("Left ear\nHz,dB\n250,1\n500,3", {"ear": "right"}, "only the left ear"),
        ("250,1\n500,3", {"ear": "middle"}, "'left' or 'right'"),
        ("ear,250,500\n2,10,20", {}, "neither left nor right"),
        ("250,20\n500,NR", {}, "two frequencies"),
        ("250,20\n500,NaN\n1000,30", {}, "line 2, column 2: 'NaN'"),
        ("250,20\n500,300\n1000,30", {}, "line 2, column 2: 300 is not a threshold"),
        ("250,20\n5OO,30\n1000,30", {}, "line 2, column 1: '5OO' is not a frequency"),
        ("id,250,soo,1000\nA,20,30,30", {}, "line 1, column 3: 'soo' is not a frequency"),
        ("250,20\n500,30\n1,30", {}, "1 Hz, is outside"),
        ("250,20\n500,30\n500,40", {}, "line 3.*second, different threshold"),
        ("Hz,dB\n250,20\n500,22,5", {}, "line 3.*decimal comma"),
        ("250,500\n20,22,5", {}, "line 2.*decimal comma"),
        ("Hz left right\n250 20 25\n500    30\n1000 30 35", {"ear": "left"}, "line 3: has 2 cells"),
        ("Hz,dB SPL\n250,20\n500,30", {}, "dB SPL"),
        ("Hz,bone\n250,20\n500,30", {}, "air-conduction"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_refused(saved, text, choice, message):
    with pytest.raises(InputError, match=f"file.csv.*{message}"):
        read_audiogram(saved(text), **choice)


def test_a_bad_row_spoils_only_itself(saved):
    path = saved("id,250,500\nA1,10,20\nB2,oops,20\nC3,,\nD4,30,40")
    first, bad, blank, last = read_ears(path)
    assert [levels(audiogram_of(ear)) for ear in (first, last)] == [{250: 10, 500: 20}, {250: 30, 500: 40}]
    assert read_audiogram(path, "d4").listener == "D4"
    for ear, message in ((bad, "line 3"), (blank, "'C3'")):
        with pytest.raises(InputError, match=message):
            audiogram_of(ear)


def test_clarity(saved):
    entry = {"audiogram_cfs": [*LEFT], "audiogram_levels_l": [*LEFT.values()], "audiogram_levels_r": [5, 5]}
    path = saved(json.dumps({"A": entry, "B": entry}), "listeners.json")
    assert levels(read_audiogram(path, "B", "left")) == LEFT
    with pytest.raises(InputError, match="audiogram_levels_r of 'B': must be a list with one level for each"):
        read_audiogram(path, "B", "right")


def test_apple_health_gives_the_latest_test_without_clamped_levels(saved, tmp_path):
    def test(year, thresholds):
        points = "".join(
            f'<SensitivityPoint frequencyValue="{f}" frequencyUnit="Hz" leftEarValue="{level}" '
            'leftEarUnit="dBHL" leftEarClampingRangeUpperBound="85"/>'
            for f, level in thresholds.items()
        )
        return f'<Audiogram startDate="{year}-01-22 20:30:50 -0800">{points}</Audiogram>'

    records = '<Record type="Steps" value="1"/>\n' * 50_000
    text = f"<HealthData>{records}{test(2025, LEFT | {8000: 85})}{test(2021, {250: 5, 500: 5})}</HealthData>"
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.writestr("apple_health_export/export.xml", text)
        archive.writestr("apple_health_export/export_cda.xml", "<other/>")
    for path in (saved(text, "export.xml"), tmp_path / "export.zip"):
        audiogram = read_audiogram(path)
        assert (levels(audiogram), audiogram.ear) == (LEFT, "left")
        assert "2025-01-22" in audiogram.notes[0]
        assert "8000 Hz is left out" in audiogram.notes[1]
    with pytest.raises(InputError, match="cannot be read as an Apple Health export"):
        read_audiogram(saved(text[:-20], "export.xml"))


@pytest.mark.parametrize(
    ("name", "listener", "ears", "at_500_hz"),
    [
        ("bisgaard2010.csv", "N3", 10, 35),
        ("clarity/listeners.json", "L0002", 166, 20),
        ("nhanes/AUX_F.csv", "51626", 4736, 20),
        ("apple_health/export.xml", None, 2, 17.6095),
    ],
)
def test_real_files(data, name, listener, ears, at_500_hz):
    path = data / "audiograms" / name
    assert len(read_ears(path)) == ears
    assert levels(read_audiogram(path, listener, "right"))[500] == at_500_hz
