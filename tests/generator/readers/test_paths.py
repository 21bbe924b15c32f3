import h5py
import numpy as np
import pytest
import scipy.io
import soundfile

from stapes.generator.errors import InputError
from stapes.generator.readers.paths import Recording, at_device_rate, read_impulse_responses

TAPS = [0.0, 0.25, -0.125, 0.03125]
PAIR = np.column_stack([TAPS, TAPS[::-1]])


def read(path, **choice):
    return [(r.name, [*r.taps], r.sample_rate_hz) for r in read_impulse_responses(path, 16000, **choice)]


def decaying(length, count=1):
    noise = np.random.default_rng(0).normal(0, 0.1, (length, count))
    return noise * np.exp(-6 * np.arange(length) / length)[:, None]


@pytest.mark.parametrize(
    ("text", "name", "rate_hz"),
    [
        ("0.0\n0.25\n\n-0.125\n0.03125\n", "file", 16000),
        ("0,0\n0,25\n-0,125\n0,03125", "file", 16000),
        ("0\n0.0\n0.25\n-0.125\n0.03125", "0", 16000),
        ("Measured on 3 May\n2\n0.00000\n0.25000\n-0.12500\n0.03125", "2", 16000),
        ("0,1,2,3\n0.0,0.25,-0.125,0.03125", "file", 16000),
        (",0,1,2,3\n0,0.0,0.25,-0.125,0.03125", "file", 16000),
        ("\uff10\uff0e\uff10\n0.25\n\uff0d0.125\n0.03125", "file", 16000),
        ("0.0, 0.25, -0.125, 0.03125", "file", 16000),
        ("left, 0, 0.25, -0.125, 0.03125", "file", 16000),
        ("0,0.0,0.25,-0.125,0.03125", "file", 16000),
        ("index,0\n0,0.0\n1,0.25\n2,-0.125\n3,0.03125", "0", 16000),
        ("Measured on 3 May\nphone\n0\n0.25\n\u22120.125\n3.125E-2\nEnd", "phone", 16000),
        ("# Sample rate: 44.1 kHz\n0.0\n0.25\n-0.125\n0.03125", "file", 44100),
        ("1 0\n2 0.25\n3 -0.125\n4 0.03125", "file", 16000),
        (",0\n0,0\n1,0.25\n2,-0.125\n3,0.03125", "0", 16000),
        ("0,0\n0.000125,0.25\n0.00025,-0.125\n0.000375,0.03125", "file", 8000),
        ("h;time\n;ms\n0;0\n0,25;0,05\n-0,125;0,1\n0,03125;0,15", "h", 20000),
        ("n,h,remark\n0,0,ok\n1,0.25,\n2,-0.125,peak\n3,0.03125,", "h", 16000),
    ],
)
def test_forms_of_one_response(saved, text, name, rate_hz):
    assert read(saved(text)) == [(name, TAPS, rate_hz)]


def test_columns_by_number_or_header_and_of_unequal_length(saved):
    path = saved("n,open,Phone\n0,0.5,0.1\n1,-0.2,-0.3\n2,,0.2")
    assert read(path) == [("open", [0.5, -0.2], 16000), ("Phone", [0.1, -0.3, 0.2], 16000)]
    assert read(path, columns=["phone", 2]) == read(path)[::-1]
    for wrong in (0, 1, 4, "hat"):
        with pytest.raises(InputError, match="columns 2 to 3"):
            read(path, columns=[wrong])


def test_numbers_as_headers_are_not_taps(saved):
    assert read(saved("0,1\n0.5,0.1\n-0.2,0.3\n0.1,0")) == [
        ("0", [0.5, -0.2, 0.1], 16000),
        ("1", [0.1, 0.3, 0], 16000),
    ]
    assert read(saved("0,0\n0.0,0.1\n-0.2,0.0")) == [("0", [0, -0.2], 16000), ("0", [0.1, 0], 16000)]


def test_bare_zeros_that_start_a_path_are_taps(saved):
    assert read(saved("0\n0\n0.25\n-0.125"))[0][1] == [0, 0, 0.25, -0.125]
    assert read(saved("0\n0.25\n-0.125\n0"))[0][1] == [0, 0.25, -0.125, 0]
    assert read(saved("0,0\n0,0\n0.25,0.5\n-0.125,0.1"))[0][1] == [0, 0, 0.25, -0.125]
    assert read(saved("0,0,0.25,-0.125"))[0][1] == [0, 0, 0.25, -0.125]


@pytest.mark.parametrize(
    "text",
    [
        "0\n0.25\n-0.125",
        "# fs = 8000\n0\n0.25\n-0.125",
        "1\n0\n0.25",
        "3,1\n0.1,0.2\n-0.1,0.3",
        "0,0\n0.1,0.2\n-0.1,0.3",
        "0,1\n1,0.2\n2,-0.1\n3,0.1",
        "0,0.25,-0.125",
    ],
)
def test_a_number_that_may_be_a_header_or_a_tap_is_refused(saved, text):
    with pytest.raises(InputError, match="could be the first tap, or a label"):
        read(saved(text))


def test_a_workbook_needs_a_name_above_a_first_zero(workbook):
    rows = [[0], [0], [0.25], [-0.125]]
    assert read(workbook([["h"], *rows])) == [("h", [0, 0, 0.25, -0.125], 16000)]
    with pytest.raises(InputError, match="cell A1: 0 could be the first tap"):
        read(workbook(rows))


def test_binary_forms(tmp_path):
    np.save(tmp_path / "x.npy", PAIR)
    soundfile.write(tmp_path / "x.wav", PAIR, 48000)
    scipy.io.savemat(tmp_path / "x.mat", {"rig": {"h": PAIR, "Fs": 24000}, "label": "text"})
    (tmp_path / "new").mkdir()
    with h5py.File(tmp_path / "new/x.mat", "w", userblock_size=512) as file:
        file.create_dataset("h", data=PAIR.T).attrs["MATLAB_class"] = np.bytes_("double")
    for name, rate_hz in {"x.npy": 16000, "x.wav": 48000, "x.mat": 24000, "new/x.mat": 16000}.items():
        assert read(tmp_path / name) == [("x 1", TAPS, rate_hz), ("x 2", TAPS[::-1], rate_hz)]


def test_several_variables_are_listed(tmp_path):
    scipy.io.savemat(tmp_path / "x.mat", {"a": TAPS, "b": PAIR})
    with pytest.raises(InputError, match=r"a: 1 x 4.*b: 4 x 2.*variable ="):
        read(tmp_path / "x.mat")
    assert read(tmp_path / "x.mat", variable="a") == [("x", TAPS, 16000)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0.1,0.2\n,0.1\n0.3,-0.1", "line 2, column 1: is empty"),
        ('0.1\n""\n0.3', "line 2"),
        ("nan\n0.1\n0.3", "line 1.*not a finite number"),
        ("0.1\n#REF!\n0.3", "line 2"),
        ("0.0O1\n0.1\n-0.3", "line 1"),
        ("0.1 0.2\n    0.1\n0.3 0.1", "line 2: has 1 cells"),
        ("120\n-3000\n40", "not a plausible tap"),
        ("0,5\n0,2\n0,1", "not a plausible tap"),
        ("n,h\n0,0.1\n1,-0.2\n3,0.1\n4,0", "do not rise evenly"),
        ("time,h\n0.002,0.1\n0.002125,-0.2\n0.00225,0.1", "starts at 0.002"),
        ("frequency_hz,gain\n250,0.1\n500,0.2\n2000,0.1", "spectrum"),
        ("\n".join(str(n / 16000) for n in range(20)), "no impulse response"),
    ],
)
def test_bad_tables_are_refused(saved, text, message):
    with pytest.raises(InputError, match=f"file.csv.*{message}"):
        read(saved(text))


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (decaying(100, 3).T, "transpose"),
        (decaying(64, 200).T, "transpose"),
        (decaying(64, 257), "1 to 256"),
        (decaying(16001), "limit is 1 s"),
        (np.array([0.1, np.nan]), "tap 2: nan"),
        (np.array([0.1, 1j]), "complex"),
        (np.zeros((2, 2, 2)), "shape"),
        (np.zeros(0), "0 values"),
        (np.array([{}, {}]), "cannot be read"),
    ],
)
def test_bad_arrays_are_refused(tmp_path, array, message):
    np.save(tmp_path / "x.npy", array)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "x.npy")


def test_more_responses_than_taps(tmp_path):
    np.save(tmp_path / "x.npy", decaying(64, 256))
    assert len(read(tmp_path / "x.npy")) == 256


def test_equal_rates_are_exact():
    assert [*at_device_rate(Recording("", np.array(TAPS), 16000), 16000, 2)] == [0, 0, *TAPS]


def error_db(recording, rate_hz, delay_samples):
    """The worst error of the complex response up to 0.9 of the lower Nyquist frequency, against its peak."""
    frequencies_hz = np.linspace(0, 0.45 * min(rate_hz, recording.sample_rate_hz), 400)[:, None]

    def response(taps, times_s):
        return np.exp(-2j * np.pi * frequencies_hz * times_s) @ taps

    taps = at_device_rate(recording, rate_hz, delay_samples)
    times_s = np.arange(len(recording.taps)) / recording.sample_rate_hz + delay_samples / rate_hz
    wanted = response(recording.taps, times_s)
    return 20 * np.log10(
        abs(response(taps, np.arange(len(taps)) / rate_hz) - wanted).max() / abs(wanted).max()
    )


@pytest.mark.parametrize(
    ("source_hz", "device_hz"), [(48000, 16000), (44100, 8000), (24000, 16000), (16000, 44100)]
)
@pytest.mark.parametrize(("delay_samples", "bound_db"), [(100, -85), (16, -50), (4, -35)])
def test_resampling_keeps_gain_and_delay(source_hz, device_hz, delay_samples, bound_db):
    assert error_db(Recording("", decaying(200)[:, 0], source_hz), device_hz, delay_samples) < bound_db


@pytest.mark.parametrize(
    ("name", "rate_hz"), [("chapro/ite_24k.txt", 24000), ("osp/afc_init_32k.txt", 32000)]
)
def test_resampling_real_paths(data, name, rate_hz):
    (recording,) = read_impulse_responses(data / "feedback" / name, rate_hz)
    for delay_samples, bound_db in ((32, -100), (16, -80), (0, -50)):
        assert error_db(recording, 16000, delay_samples) < bound_db


def test_the_real_mat_file_equals_its_csv(data):
    folder = data / "feedback/openmha"
    from_mat = read(folder / "example_afc.mat", variable="maH")
    assert len(from_mat) == 16
    assert [found[1] for found in from_mat] == [found[1] for found in read(folder / "maH_16k.csv")]
