import csv

import pytest

import stapes
from stapes import sweeping
from support import project

PEOPLE = "name,500,1000,2000,4000\n" + "".join(f"p{i},{i},{i},{i + 10},{i + 20}\n" for i in range(0, 72, 6))
PEOPLE += "=bad(),20,oops,30,40\n"


def sweep(folder, name="out.csv", **options):
    stapes.sweep(folder, folder / "people.csv", folder / name, **({"jobs": 1} | options))
    return (folder / name).read_text()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sweeping, "_BATCH", 4)
    return project(tmp_path, {"people.csv": PEOPLE})


def test_each_ear_is_as_a_build_would_fit_it_and_a_bad_row_stops_none(folder, tmp_path):
    rows = list(csv.DictReader(sweep(folder).splitlines()))
    assert [rows[i]["status"] for i in (0, -2, -1)] == ["met", "limited", "error"]
    assert rows[-1]["listener"] == "'=bad()" and "oops" in rows[-1]["notes"]
    assert min(float(row["margin_db"]) for row in rows[:-1]) >= 3
    assert float(rows[-2]["shortfall_4000_hz_db"]) > 10 and float(rows[-2]["shortfall_500_hz_db"]) == 0
    alone = stapes.fit(folder, folder / "people.csv", folder / "f.bin", listener="p66").design.wearer
    assert float(rows[-2]["fit_error_db"]) == round(alone.fit.error_db, 2)
    assert (folder / "out-plot.png").read_bytes().startswith(b"\x89PNG")


def test_an_interrupted_sweep_resumes_unless_its_input_changed(folder, monkeypatch):
    whole, fit_ears, fitted = sweep(folder, "whole.csv"), sweeping.fit_ears, []

    def stop(step):
        if step.startswith("Fitting: 8"):
            raise KeyboardInterrupt

    monkeypatch.setattr(sweeping, "fit_ears", lambda *a: fitted.extend(a[-1]) or fit_ears(*a))
    for people, left in [(PEOPLE, 5), (PEOPLE.replace("p0,0", "p0,5"), 13)]:
        with pytest.raises(KeyboardInterrupt):
            sweep(folder, progress=stop)
        with (folder / "out.csv.partial").open("a") as journal:
            journal.write('[8, [["me')
        (folder / "people.csv").write_text(people)
        fitted.clear()
        assert (sweep(folder) == whole, len(fitted)) == (people == PEOPLE, left)
    assert not (folder / "out.csv.partial").exists()


def test_processes_and_a_cluster_give_the_same(folder):
    distributed = pytest.importorskip("distributed")
    alone = sweep(folder)
    assert sweep(folder, jobs=2) == alone
    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster:
        assert sweep(folder, scheduler=cluster.scheduler_address) == alone


def test_the_input_is_never_the_output(folder):
    with pytest.raises(stapes.InputError, match="in the way"):
        sweep(folder, "people.csv")
    assert (folder / "people.csv").read_text() == PEOPLE
