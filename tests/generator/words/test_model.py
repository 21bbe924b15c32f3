import os

import numpy as np
import pytest

from stapes.generator.errors import InputError
from stapes.generator.words.model import load_model, save_model


@pytest.fixture
def file(model, tmp_path):
    save_model(model, tmp_path / "words")
    return tmp_path / "words"


def arrays(model):
    parts = model.normalised, model.raw, model.tree, model.priors
    return [model.labels, *(array.tobytes() for part in parts for array in vars(part).values())]


def refused(file, content, message):
    with file.open("wb") as stream:
        np.savez(stream, **content)
    with pytest.raises(InputError, match=message):
        load_model(file)


def test_it_reads_back_exactly_and_writes_the_same_bytes(model, file):
    before = file.read_bytes()
    assert arrays(load_model(file)) == arrays(model)
    save_model(load_model(file), file)
    assert file.read_bytes() == before
    assert list(file.parent.iterdir()) == [file]


def test_every_array_is_checked(file):
    good = dict(np.load(file))
    for name, array in good.items():
        refused(file, {key: good[key] for key in good if key != name}, "word model")
        wrong = [
            array[None],
            np.zeros(0),
            np.array(3),
            np.full(array.shape, "x"),
            np.full(array.shape, np.nan),
        ]
        if array.dtype.kind != "U":
            wrong += [array - 1000, array + 10**16]
        for value in wrong:
            refused(file, good | {name: value}, "word model")


@pytest.mark.parametrize(
    ("name", "index", "value", "message"),
    [
        ("version", (), 2, "version 2, not 1"),
        ("labels", 0, "b", "labels"),
        ("labels", 0, "a\n", "labels"),
        ("raw.variances", (3, 1, 7), 0, "raw.variances"),
        ("raw.weights", 0, 0.4, "raw.weights"),
        ("normalised.stay", 0, 1, "normalised.stay"),
        ("tree.parents", slice(2, 4), 2, "tree"),
        ("tree.parents", 3, 1, "tree"),
        ("tree.leaves", 0, 0, "tree"),
        ("tree.leaves", 0, 1, "tree"),
    ],
)
def test_one_wrong_value_is_named(file, name, index, value, message):
    content = dict(np.load(file))
    content[name][index] = value
    refused(file, content, message)


def test_a_changed_bit_is_refused_or_harmless(model, file):
    good, caught = file.read_bytes(), 0
    for position in np.random.default_rng(0).integers(len(good), size=100):
        file.write_bytes(good[:position] + bytes([good[position] ^ 4]) + good[position + 1 :])
        try:
            assert arrays(load_model(file)) == arrays(model)
        except InputError:
            caught += 1
    assert caught > 90


def test_a_pickle_is_never_run(file):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(file.parent / "ran"),)

    refused(file, dict(np.load(file)) | {"labels": np.array([Trap()])}, "cannot be read")
    assert not (file.parent / "ran").exists()


def test_other_files_are_neither_read_nor_replaced(model, tmp_path):
    (tmp_path / "index.csv").write_text("file,speaker,label")
    np.savez(tmp_path / "other.npz", x=[1])
    for file in tmp_path / "index.csv", tmp_path / "other.npz":
        before = file.read_bytes()
        with pytest.raises(InputError, match="word model"):
            load_model(file)
        with pytest.raises(InputError, match="is kept"):
            save_model(model, file)
        assert file.read_bytes() == before
    with pytest.raises(InputError, match="is kept"):
        save_model(model, tmp_path)
    with pytest.raises(InputError, match="cannot be written"):
        save_model(model, tmp_path / "index.csv" / "words.npz")


def test_a_failed_write_leaves_the_old_model(model, file, monkeypatch):
    def fill_the_disk(stream, **_):
        stream.write(b"PK")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "savez_compressed", fill_the_disk)
    with pytest.raises(InputError, match="No space"):
        save_model(model, file)
    assert arrays(load_model(file)) == arrays(model)
    assert list(file.parent.iterdir()) == [file]
