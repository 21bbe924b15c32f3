import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

import stapes
from stapes.sim.engines.toolchain import WARNINGS
from support import need, project

STAND_INS = """
cmake_minimum_required(VERSION 3.13)
project(stand_in C)
macro(zephyr_library_named name)
    add_library(built)
endmacro()
macro(zephyr_library_sources)
    target_sources(built PRIVATE ${ARGN})
endmacro()
macro(zephyr_library_compile_options)
endmacro()
macro(zephyr_include_directories)
    include_directories(${ARGN})
endmacro()
macro(idf_component_register)
    cmake_parse_arguments(IDF "" "" "SRCS;INCLUDE_DIRS" ${ARGN})
    set(COMPONENT_LIB built)
    add_library(built ${IDF_SRCS})
    target_include_directories(built PUBLIC ${IDF_INCLUDE_DIRS})
endmacro()
add_subdirectory(${FOLDER} inner)
"""

BOARD = """
#include <stdio.h>
#include "aid.h"
static int16_t *receive;
static const int16_t *transmit;
void audio_start(void), audio_on_half(void), audio_on_full(void);
void board_start_audio(int16_t *r, const int16_t *t, size_t samples) { receive = r, transmit = t; }
int main(void) {
    audio_start();
    for (int n = 0; n < 4000; n++) {
        receive[n % 32] = n % 50 - 25;
        printf("%d ", transmit[n % 32]);
        if (n % 16 == 15) (n % 32 == 15 ? audio_on_half : audio_on_full)();
    }
}
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return stapes.build(project(tmp_path_factory.mktemp("builds"), feedback={"paths": []}))


def cmake(source, folder, *options):
    subprocess.run([need("cmake"), "-S", source, "-B", folder, *options], check=True)
    subprocess.run(["cmake", "--build", folder], check=True)


def test_a_bare_metal_program_passes_its_self_test_in_qemu_and_can_fail_it(tmp_path):
    need("arm-none-eabi-gcc")
    folder = stapes.build(
        project(tmp_path, device={"self_test": True}, enhancement={}, compression={})
    ).folder
    qemu = [need("qemu-system-arm"), "-M", "mps2-an386", "-semihosting", "-display", "none", "-nic", "none"]
    limiter = folder / "src/aid_limiter.c"
    for status in (0, 1):
        cmake(Path(__file__).with_name("bare_metal"), tmp_path / "build", f"-DFIRMWARE={folder}")
        assert subprocess.run([*qemu, "-kernel", tmp_path / "build/program"], timeout=60).returncode == status
        limiter.write_text(limiter.read_text().replace("HOLD_BLOCKS 8", "HOLD_BLOCKS 7"))


@pytest.mark.parametrize(("inner", "switch"), [("zephyr", "CONFIG_STAPES_AID"), (".", "ESP_PLATFORM")])
def test_zephyr_and_esp_idf_files_name_every_source(built, tmp_path, inner, switch):
    (tmp_path / "CMakeLists.txt").write_text(STAND_INS)
    cmake(tmp_path, tmp_path / "build", f"-DFOLDER={built.folder / inner}", f"-D{switch}=1")
    assert len(list(tmp_path.rglob("aid*.c.o"))) == len(list(built.folder.glob("src/*.c")))


def test_it_builds_as_arduino_would(built, tmp_path):
    (tmp_path / "sketch.cpp").write_text("#include <aid.h>\naid_state s;\nint main() { aid_init(&s); }\n")
    include = f"-I{built.folder / 'src'}"
    subprocess.run([need("gcc"), include, "-c", *built.folder.glob("src/*.c")], check=True, cwd=tmp_path)
    subprocess.run(
        [need("g++"), *WARNINGS, include, "sketch.cpp", *tmp_path.glob("*.o")], check=True, cwd=tmp_path
    )
    assert json.loads((built.folder / "library.json").read_text())["headers"] == "aid.h"
    assert "includes=aid.h" in (built.folder / "library.properties").read_text().split()


def test_the_dma_example_plays_the_output_two_blocks_later(built, tmp_path):
    (tmp_path / "board.c").write_text(BOARD)
    sources = [*built.folder.glob("src/*.c"), built.folder / "examples/dma_double_buffer.c", "board.c"]
    subprocess.run(
        [need("gcc"), f"-I{built.folder / 'include'}", *sources, "-o", "board"], check=True, cwd=tmp_path
    )
    played = np.array(subprocess.check_output([tmp_path / "board"]).split(), int)
    assert np.array_equal(
        played, np.pad(stapes.process(built.design, np.arange(4000) % 50 - 25), (32, 0))[:4000]
    )


def test_check_names_what_is_stale_and_writes_nothing(tmp_path):
    folder = stapes.build(project(tmp_path)).folder
    header = folder / "include/aid.h"
    header.write_bytes(header.read_bytes().replace(b"\n", b"\r\n"))
    assert stapes.build(tmp_path, check=True).stale == ()
    (tmp_path / "audiogram.csv").write_text("frequency_hz,threshold_db_hl\n250,20\n6000,40\n")
    for _ in range(2):
        assert stapes.build(tmp_path, check=True).stale == ("manifest.json", "src/aid_fitting.c")
