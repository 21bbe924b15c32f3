"""The manual's examples work, and what it names exists."""

import re
import shlex
import subprocess
import tomllib
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import soundfile
import typer

import stapes
from speaking import word_project
from stapes.cli import app
from stapes.generator.readers.index import read_index
from stapes.generator.spec import PathFile, Section
from support import need, project

ROOT = Path(__file__).parents[1]
PAGES = {
    path: path.read_text("utf-8")
    for pattern in ("README.md", "docs/*.md", "examples/*/README.md")
    for path in sorted(ROOT.glob(pattern))
}
MANUAL = "\n".join(PAGES.values())
COMMANDS = typer.main.get_command(app).commands
OPTIONS = {
    name: {
        flag for option in command.params for flag in option.opts + option.secondary_opts if flag[0] == "-"
    }
    for name, command in COMMANDS.items()
}


def examples(language):
    found = re.findall(rf"^```{language}\n(.*?)^```", MANUAL, re.M | re.S)
    assert found
    return found


def test_no_example_is_in_a_language_that_is_not_checked():
    assert set(re.findall(r"^ *```(\w+)", MANUAL, re.M)) == {"c", "csv", "python", "sh", "toml"}


def test_commands_parse():
    lines = [shlex.split(line, comments=True) for text in examples("sh") for line in text.splitlines()]
    for program, *arguments in filter(None, lines):
        if program == "stapes":
            COMMANDS[arguments[0]].make_context(arguments[0], arguments[1:])
        elif program == "make":
            assert f"\n{arguments[0]}:" in (ROOT / "Makefile").read_text()
    for name, rest in re.findall(r"`stapes ([a-z][a-z-]+)([^`]*)`", MANUAL):
        assert set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", rest)) <= OPTIONS[name]


def test_every_option_and_key_is_described():
    rows = dict(re.findall(r"^\| `stapes ([a-z-]+)(.*)", PAGES[ROOT / "docs/usage.md"], re.M))
    for name, options in OPTIONS.items():
        assert options - {"--output", "--reject"} <= set(re.findall(r"--?[a-z-]+", rows[name]))
    for section in set(Section.__subclasses__()) - {PathFile}:
        assert [key for key in section.model_fields if not re.search(rf"`\[?{key}\b", MANUAL)] == []


def test_links_and_named_files_exist():
    for page, text in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / file).resolve() if file else page
            assert target.exists()
            headings = re.findall(r"^#+ (.*)", PAGES.get(target, "").lower(), re.M)
            assert anchor in ["", *(re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings)]
    named = re.findall(r"`((?:app|benchmarks|generator|sim|targets|templates|tests)/[\w/.-]+)[` ]", MANUAL)
    assert [name for name in named if not (ROOT / name).exists()] == []


@pytest.mark.parametrize("text", examples("toml"), ids=lambda text: text.split()[0])
def test_specs_design(tmp_path, starter, text):
    if text.startswith("paths"):
        path = starter.paths[0].taps[32:]
        soundfile.write(tmp_path / "open.wav", path, 16000)
        scipy.io.savemat(tmp_path / "rig.mat", {"session": {"h": np.outer(path, [1, 1.1, 1.2])}})
        assert len(stapes.design(project(tmp_path, feedback=tomllib.loads(text))).paths) == 3
    else:
        (word_project(tmp_path) / "stapes.toml").write_text(text)
        assert stapes.design(tmp_path).parts


@pytest.mark.parametrize("text", examples("csv"), ids=lambda text: text.split(",")[0])
def test_tables_are_read(tmp_path, text):
    if text.startswith("file,"):
        files = [tmp_path / line.split(",")[0] for line in text.splitlines()[1:]]
        for file in files:
            file.parent.mkdir(exist_ok=True)
            file.touch()
        (tmp_path / "index.csv").write_text(text)
        assert [clip.file for clip in read_index(tmp_path / "index.csv")] == files
    else:
        assert stapes.design(project(tmp_path, {"audiogram.csv": text}, fitting={"ear": "right"})).wearer


def test_c_compiles_and_names_what_the_header_has(tmp_path):
    everything = {"device": {"self_test": True}, "fitting": {}, "feedback": {"probe": True}}
    include = stapes.build(word_project(tmp_path, **everything)).folder / "include"
    command = [
        need("gcc"),
        "-std=c99",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-fsyntax-only",
        f"-I{include}",
        "-xc",
        "-",
    ]
    for text in examples("c"):
        subprocess.run(command, input=text, text=True, check=True)
    names = set(re.findall(r"`((?:aid|AID(?!_WORD_))_\w+)", MANUAL))
    assert names <= set(re.findall(r"\w+", (include / "aid.h").read_text()))


def test_python_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(examples("python")), {})
    assert (tmp_path / "my-aid/report/report.html").exists()
