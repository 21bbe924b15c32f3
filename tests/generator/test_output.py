import json
from pathlib import Path

import pytest

from stapes.generator.errors import InputError
from stapes.generator.output import write_folder

OLD = {"a.h": b"1", "src/b.c": b"2", "src/stale.c": b"3"}
NEW = {"a.h": b"4", "src/b.c": b"5", "src/c.c": b"6"}


def contents(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_replaces_its_own_files_and_keeps_the_users(tmp_path):
    write_folder(tmp_path, OLD, ".ledger")
    (tmp_path / "src/mine.c").write_bytes(b"mine")
    write_folder(tmp_path, NEW, ".ledger")
    found = contents(tmp_path)
    del found[".ledger"]
    assert found == NEW | {"src/mine.c": b"mine"}


@pytest.mark.parametrize(
    ("name", "cause"), [("src/c.c", "did not write"), ("a.h", "edited"), ("src/stale.c", "edited")]
)
def test_refuses_to_overwrite_the_users_work(tmp_path, name, cause):
    write_folder(tmp_path, OLD, ".ledger")
    (tmp_path / name).write_bytes(b"mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=cause):
        write_folder(tmp_path, NEW, ".ledger")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("step", range(8))
def test_an_interruption_at_any_rename_leaves_the_old_output_whole(tmp_path, monkeypatch, step):
    write_folder(tmp_path, OLD, ".ledger")
    before, replace, calls = contents(tmp_path), Path.replace, iter(range(100))

    def interrupted(self, target):
        replace(self, target)
        if next(calls) == step:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write_folder(tmp_path, NEW, ".ledger")
    assert contents(tmp_path) == before


def test_a_ledger_cannot_reach_outside_its_folder(tmp_path):
    write_folder(tmp_path, OLD, ".ledger")
    digest = json.loads((tmp_path / ".ledger").read_text())["sha256"]["a.h"]
    (tmp_path / "src/.ledger").write_text(json.dumps({"sha256": {"../a.h": digest}}))
    write_folder(tmp_path / "src", {}, ".ledger")
    assert (tmp_path / "a.h").exists()
