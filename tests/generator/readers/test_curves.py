import numpy as np
import pytest
import soundfile

from stapes.generator.errors import InputError
from stapes.generator.readers.curves import read_curve, read_gains, read_response


def test_a_curve_is_linear_on_log_frequency_with_its_ends_held(saved):
    curve = read_curve(saved("Hz;W\n4000;1,5\n250;0,5"))
    assert curve.at([0, 250, 1000, 8000]) == pytest.approx([0.5, 0.5, 1, 1.5])


@pytest.mark.parametrize(
    "text",
    [
        "frequency,50,80\n250,10,5\n4000,30,20",
        ",50,80\n250,10,5\n4000,30,20",
        "Targets\nHz\tG80\tG50\n250\t5\t10\n4k\t20\t30",
        "f (kHz),gain at 50 dB SPL,NAL-NL2 80 dB SPL\n0.25,10,5\n4,30,20",
        "level,250,4000\n50,10,30\n80,5,20",
        "Frequency,250,4000\n50,10,30\n80,5,20",
        ",250 Hz,4 kHz\nG50,10,30\nG80,5,20",
        "input_db_spl,frequency_hz,gain_db\n50,250,10\n50,4000,30\n80,250,5\n80,4000,20",
    ],
)
def test_forms_of_gains(saved, text):
    gains = read_gains(saved(text))
    assert {level: [*curve.at([250, 4000])] for level, curve in gains.items()} == {50: [10, 30], 80: [5, 20]}


@pytest.mark.parametrize("header", ["", "Hz,gain_db\n", "Hz,NAL-NL2\n", "Hz,patient 42\n"])
def test_a_lone_curve_has_no_level(saved, header):
    assert list(read_gains(saved(header + "250,10\n4000,30"))) == [None]


@pytest.mark.parametrize(
    "text",
    [
        "100,-6\n8000,3",
        "100 -6 170\n8000 3 -20",
        "* Freq(Hz) SPL(dB) Phase(degrees)\n100 -6 170\n8000 3 -20",
        "phase,kHz,dB\n170,0.1,-6\n-20,8,3",
        "Hz,100,8000\nmagnitude,-6,3\nphase,170,-20",
    ],
)
def test_forms_of_a_response_table(saved, text):
    assert [*read_response(saved(text), 16000).at([100, 8000])] == [-6, 3]


def test_a_response_from_an_impulse_response(saved, tmp_path):
    taps = np.pad([0.5, 0.5], (0, 400))
    soundfile.write(tmp_path / "a.wav", taps, 24000)
    files = [
        (tmp_path / "a.wav", 8000),
        (saved("\n".join(map(str, taps)), "a.txt"), 24000),
        (saved("\n".join(f"{n},{tap}" for n, tap in enumerate(taps)), "b.txt"), 24000),
        (saved("\n".join(f"{n / 24},{tap}" for n, tap in enumerate(taps)), "c.txt"), 8000),
    ]
    for path, rate_hz in files:
        assert read_response(path, rate_hz).at([0, 6000, 8000]) == pytest.approx([0, -3.01, -6.02], abs=0.01)


def response(path):
    return read_response(path, 16000)


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_curve, "250,-1\n500,1", "line 1, column 2: -1 is outside"),
        (read_curve, "Hz,W (dB)\n250,3\n500,6", "plain ratio"),
        (read_curve, "Hz,a,b\n250,1,1\n500,1,1", "one curve"),
        (read_gains, "Hz,left,right\n250,1,1\n500,1,1", "input level"),
        (read_gains, "Hz,65,MPO\n250,1,90\n500,1,90", "not an insertion gain"),
        (read_gains, "Hz,50,65\n250,1,\n500,1,2", "line 2, column 3: is empty"),
        (read_gains, "250,10\n500,200\n1000,20", "200 is outside"),
        (read_gains, "25O,30\n500,20\n1000,20", "'25O' is not a frequency"),
        (read_gains, "250,10\n500,20\n1,20", "kilohertz"),
        (response, "250,110\n500,112", "relative to the calibration"),
        (response, "Hz,magnitude (linear)\n250,1\n500,2", "in dB"),
        (response, "250,inf\n500,1", "'inf' is not a finite number"),
        (response, "0.1,0.2\n-0.3,0.1\n0.2,0", "2 impulse responses"),
        (response, "0\n0\n0", "all zeros"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_refused(saved, read, text, message):
    with pytest.raises(InputError, match=f"file.csv.*{message}"):
        read(saved(text))
