import numpy as np
import pytest
import soundfile

from stapes.generator.errors import InputError
from stapes.generator.readers.audio import AudioReader, read_audio


@pytest.fixture
def sound(tmp_path):
    def save(samples, rate_hz=16000, subtype="FLOAT"):
        soundfile.write(tmp_path / "a.wav", samples, rate_hz, subtype)
        return tmp_path / "a.wav"

    return save


@pytest.mark.parametrize("size", [7, 160, 100_000, 200_000])
def test_every_16_bit_value_comes_through_in_whole_chunks(sound, size):
    samples = np.tile(np.arange(-32768, 32768), 2).astype(np.int16)
    with AudioReader(sound(samples, subtype="PCM_16"), 16000) as reader:
        chunks = list(reader.chunks(size))
    assert all(len(chunk) == size for chunk in chunks[:-1])
    assert np.array_equal(np.concatenate(chunks), samples)
    assert (reader.frames, reader.notes, chunks[0].dtype) == (len(samples), [], np.int16)


@pytest.mark.parametrize("rate_hz", [8000, 44100])
def test_resampling_keeps_level_and_time(sound, rate_hz):
    def tone(rate_hz):
        return 0.5 * np.sin(2 * np.pi * 1000 * np.arange(2 * rate_hz) / rate_hz)

    samples, notes = read_audio(sound(tone(rate_hz), rate_hz), 16000)
    assert np.abs(samples - 32768 * tone(16000))[500:-500].max() < 1
    assert notes == (f"a.wav: resampled from {rate_hz} Hz to 16000 Hz.",)


def test_the_channel_and_clipping_are_named(sound):
    path = sound([[0.25, 1.5], [0.25, -1.0], [0.25, -2.0]])
    assert [*read_audio(path, 16000)[0]] == [8192] * 3
    samples, notes = read_audio(path, 16000, channel=2)
    assert [*samples] == [32767, -32768, -32768]
    assert notes == ("a.wav: channel 2 of 2 is used.", "a.wav: 2 of 3 samples are clipped to 16 bits.")


def test_a_file_cut_short_is_named(sound):
    path = sound(np.zeros(1000), subtype="PCM_16")
    path.write_bytes(path.read_bytes()[:-500])
    samples, (note,) = read_audio(path, 16000)
    assert len(samples) == 750
    assert "cut off" in note


@pytest.mark.parametrize(
    ("samples", "channel", "message"),
    [
        ([0, np.nan], 1, "sample 2 is nan"),
        ([], 1, "no audio"),
        ([0.0], 2, "no channel 2"),
        ([0.0], 0, "no channel 0"),
    ],
)
def test_bad_audio_is_refused(sound, samples, channel, message):
    with pytest.raises(InputError, match=f"a.wav.*{message}"):
        read_audio(sound(samples), 16000, channel)


def test_what_is_not_audio_is_refused(saved):
    with pytest.raises(InputError, match="cannot be read as audio"):
        read_audio(saved("not audio", "a.wav"), 16000)


def test_real_files(data):
    paths = sorted(data.glob("formats/wav/*/*.wav"))
    assert paths
    for path in paths:
        original, rate_hz = soundfile.read(path, always_2d=True)
        samples, _ = read_audio(path, rate_hz)
        assert np.abs(samples - np.clip(32768 * original[:, 0], -32768, 32767)).max() <= 0.5
