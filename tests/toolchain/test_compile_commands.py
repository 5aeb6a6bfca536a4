"""Databases as build tools write them. Nothing is compiled here."""

import json
import os
import shutil

import pytest

from regwise.model.errors import RegwiseError
from regwise.toolchain.compile_commands import find_commands
from regwise.toolchain.nvcc_command import overridden


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "my project"
    files = {
        "src/flux.cu": '#include "lib/outer.cuh"\n',
        "src/other.cu": '#include "inner.cuh"\n',
        "src/inner.cuh": "",
        "include/lib/outer.cuh": '#include "inner.cuh"\n',
        "include/lib/inner.cuh": '#include "outer.cuh"\n',
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def write(folder, *entries):
    folder.mkdir(parents=True, exist_ok=True)
    whole = [{"directory": str(folder), "file": "../src/flux.cu"} | entry for entry in entries]
    (folder / "compile_commands.json").write_text(json.dumps(whole), encoding="utf-8-sig")


def flags_of(file, *choice):
    return [list(command.flags) for command in find_commands(file, *choice)[1]]


@pytest.mark.parametrize(
    "entry",
    [
        {"command": """nvcc -I../include '-DNAME="a b"' -c ../src/flux.cu -o flux.o"""},
        {"arguments": ["ccache", "/opt/bin/nvcc", "-I", "../include", '-DNAME="a b"', "-MD"]},
        {"command": "cmake -E env A=1 regwise-launch nvcc --options-file outer.rsp -x cu"},
        {"command": "cd . && nvcc @outer.rsp -MF flux.d && nvcc -M -DOTHER"},
        {"command": "clang++ -x cuda @outer.rsp -fPIC -Wall --cuda-path=/opt -c ../src/flux.cu"},
    ],
)
def test_every_form_gives_the_same_flags(root, entry):
    write(root / "build", entry)
    (root / "build/outer.rsp").write_bytes(b"-I../include\r\n-optf inner.rsp\r\n")
    (root / "build/inner.rsp").write_text(r'-DNAME="\"a b\""')
    assert flags_of(root / "src/flux.cu") == [["-I", str(root / "include"), '-DNAME="a b"']]


def test_a_host_compilers_command_with_nvccs_flags_is_for_cuda(root):
    """So it looks when a launch rule, which the database leaves out, hands it to a wrapper."""
    source = root / "src/flux.cpp"
    source.touch()
    kept = "-O3 -extended-lambda -arch=sm_90 --fmad=false -Xptxas -O2"
    command = f"/usr/bin/c++ {kept} -std=gnu++2a -fopenmp -march=native -Wall -c {source}"
    write(root / "build", {"command": command, "file": str(source)})
    translated = ["-std=c++20", "-Xcompiler=-fopenmp", "-Xcompiler=-march=native"]
    assert flags_of(source) == [[*kept.split(), *translated]]


def test_every_path_is_made_absolute(root):
    words = "-isystem=../include -include ../src/inner.cuh -include cstdio -Xcompiler -I.,-fPIC"
    write(root / "build", {"command": f"nvcc {words}"})
    assert flags_of(root / "src/flux.cu") == [
        [
            *("-isystem", f"{root}/include", "-include", f"{root}/build/../src/inner.cuh"),
            *("-include", "cstdio", f"-Xcompiler=-I{root}/build,-fPIC"),
        ]
    ]


@pytest.mark.parametrize("place", [".", "build", "cmake-build-release", "build/gcc", "out/build/x"])
def test_it_is_found_in_the_usual_places(root, place):
    write(root / place, {"command": "nvcc -DX", "file": str(root / "src/flux.cu")})
    assert flags_of(root / "src/flux.cu") == [["-DX"]]
    assert find_commands(root / "src/flux.cu", False) is None
    assert find_commands(root / "src/other.cu") is None


def test_an_optimised_build_comes_first_then_the_newest_unless_one_is_named(root):
    for age, name in enumerate(["-G", "-DNEW", "-DOLD"]):
        write(root / f"build{name}", {"command": f"nvcc {name}"})
        os.utime(root / f"build{name}/compile_commands.json", (0, 1000 - age))
    assert flags_of(root / "src/flux.cu") == [["-DNEW"]]
    assert flags_of(root / "src/flux.cu", root / "build-G") == [["-G"]]
    with pytest.raises(RegwiseError, match="compiles or includes"):
        find_commands(root / "src/other.cu", root / "build-G")


def test_a_header_is_found_through_the_include_path_not_by_its_name(root):
    other = {"command": "nvcc -DOTHER", "file": "../src/other.cu"}
    write(root / "build", other, {"command": "nvcc -I../include"})
    for header, unit in [("include/lib/inner.cuh", "flux.cu"), ("src/inner.cuh", "other.cu")]:
        assert [command.source.name for command in find_commands(root / header)[1]] == [unit]


@pytest.mark.parametrize("move", [shutil.copytree, shutil.move])
def test_a_database_follows_its_checkout(root, move):
    words = ["nvcc", "-optf", "flags.rsp", f"-I{root}-tools"]
    write(root / "build", {"arguments": words, "file": str(root / "src/flux.cu")})
    (root / "build/flags.rsp").write_text(f'"-I{root}/include"')
    moved = root.parent / "deeper/elsewhere"
    moved.parent.mkdir()
    move(root, moved)
    assert flags_of(moved / "src/flux.cu") == [["-I", f"{moved}/include", "-I", f"{root}-tools"]]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[{", "cannot read"),
        ('[{"file": "flux.cu"}]', "cannot read"),
        ('[{"directory": ".", "file": "src/flux.cu", "command": "nvcc \'"}]', "the command for"),
        ('[{"directory": ".", "file": "src/flux.cu", "command": "nvcc @gone"}]', "options file"),
    ],
)
def test_damage_gets_a_message(root, text, words):
    (root / "compile_commands.json").write_text(text)
    with pytest.raises(RegwiseError, match=words):
        find_commands(root / "src/flux.cu")


@pytest.mark.parametrize(
    ("build", "given", "together"),
    [
        ("-D N=4 -DM -std=c++17", "-DN=8 --std c++20", "-DM -DN=8 --std c++20"),
        ("-DN=4 -DNN -maxrregcount 64", "-UN", "-DNN -maxrregcount 64 -UN"),
        ("-gencode arch=compute_80,code=sm_80 -O3", "-arch=sm_90 -O2", "-arch=sm_90 -O2"),
        ("-Ia -rdc=true", "-Ib -rdc=false", "-Ib -Ia -Ib -rdc=false"),
    ],
)
def test_given_flags_win(build, given, together):
    assert overridden(build.split(), given.split()) == tuple(together.split())
