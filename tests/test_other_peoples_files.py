"""Plans and recordings made to do harm. A marker file would show that they had."""

import json
import os
import shutil

import pytest
from msgspec.structs import asdict, replace

import regwise
from regwise.binary.cubin import Cubin
from regwise.build.variants import Builder
from regwise.fitting import marks
from regwise.inputs.build_flags import ways_to_compile
from regwise.inputs.recorded_code import recorded_kernel
from regwise.inputs.recording import open_recording
from regwise.inputs.source_tree import find_sources
from regwise.launcher.hooks import run_hook
from regwise.model.errors import PlanError, RegwiseError
from regwise.model.passes import Park, Pin, Recompute, Reload, Specialise, Unreached
from regwise.model.plan import Choice, Plan, TunedKernel
from regwise.ptx.parser import parse
from regwise.ptx.printer import print_module
from regwise.storage.plans import update_plans
from regwise.toolchain.ptxas import assemble, make_recipe

NAME = "_Z5relaxPfPi"
PTX = f"""
.version 8.0
.target sm_90
.address_size 64
.visible .entry {NAME}(.param .u64 x, .param .u64 n) {{
  .reg .b64 %rd<2>;
  ld.param.u64 %rd1, [x];
  st.global.u64 [%rd1], %rd1;
  ret;
}}
"""
ESCAPE = "\x1b]0;title\x07\x9b2J"


@pytest.fixture
def recording(tmp_path, samples):
    """The sample, as if its program had loaded this PTX."""
    folder = shutil.copytree(samples / "recording-1", tmp_path / "theirs/regwise-recording")
    next(folder.glob("code/*")).write_text(PTX)
    return folder


def kernel_of(recording):
    (recorded,) = open_recording(recording).kernels
    return recorded_kernel(recording, recorded.name, recorded.code, recorded.arch)


def builder_for(ptx=PTX):
    return Builder(parse(ptx), NAME, make_recipe("sm_90"))


def tuned():
    builder = builder_for()
    built = builder.build(Plan(max_registers=32))
    best = Choice(
        settings=built.plan, registers=built.resources.registers, stack_bytes=0, code=built.code
    )
    return TunedKernel(**asdict(builder.key), recording="regwise-recording", best=best)


def test_a_recordings_ptxas_options_name_no_file(tmp_path, recording, monkeypatch):
    (tmp_path / "options").write_text("--maxrregcount=99")
    words = f"-O2 -o {tmp_path}/marker --options-file {tmp_path}/options -undocumented=1"
    cubin = assemble(PTX, make_recipe("sm_90", ["-lineinfo"])).cubin
    next(recording.glob("code/*")).write_bytes(cubin)
    monkeypatch.setattr(Cubin, "ptxas_options", words.split())
    assert kernel_of(recording).recipe.options == ("--opt-level=2",)


def test_a_recordings_jit_options_name_no_host_address(recording):
    (journal,) = recording.glob("processes/*/journal.jsonl")
    log_buffer = '"jit_options":[[3,4096],[4,100]]'
    journal.write_text(journal.read_text().replace('"jit_options":[]', log_buffer))
    with pytest.raises(RegwiseError, match="jit_options"):
        open_recording(recording)


def test_a_recording_brings_no_source_and_no_compiler(tmp_path, recording, monkeypatch):
    compiler, source = recording / "g++", recording / "k.cu"
    compiler.write_text(f"#!/bin/sh\ntouch {tmp_path}/marker\n")
    compiler.chmod(0o700)
    source.write_text("__global__ void relax() { int x; // regwise: keep\n}")
    entry = {"directory": str(recording), "file": "k.cu", "command": f"nvcc -ccbin {compiler} k.cu"}
    (recording / "compile_commands.json").write_text(json.dumps([entry]))
    os.mkfifo(tmp_path / "pipe")
    builder = builder_for(f'{PTX}.file 1 "{source}"\n.file 2 "{tmp_path}/pipe"\n')
    monkeypatch.chdir(tmp_path)
    marks.priorities_in_source(kernel_of(recording), builder)
    assert not (tmp_path / "marker").exists()
    assert find_sources(tmp_path, ["relax"]) == []
    assert ways_to_compile([source]) == [(source, ())]


def test_a_program_in_place_of_the_recording_is_not_run(tmp_path, regwise_cli):
    (tmp_path / "program").write_text("#!/bin/sh\ntouch marker\n")
    (tmp_path / "program").chmod(0o700)
    result = regwise_cli("tune", "--recording", tmp_path / "program", cwd=tmp_path)
    assert "is not a recording" in result.stderr


def test_apply_writes_through_no_link(tmp_path, recording):
    update_plans(plan := recording.parent / "regwise.toml", [tuned()])
    (recording.parent / "relax.sm_90.tuned.ptx").symlink_to(tmp_path / "marker")
    with pytest.raises(RegwiseError, match="is a link"):
        regwise.apply(plan=plan, write=True)
    assert not (tmp_path / "marker").exists()


def test_a_plans_architecture_is_no_path(tmp_path, recording):
    astray = replace(tuned(), arch="/../../marker")
    update_plans(plan := recording.parent / "regwise.toml", [astray, tuned()])
    with pytest.raises(RegwiseError, match="arch"):
        regwise.apply(plan=plan, write=True)
    assert not list(tmp_path.glob("marker*"))


def test_a_plans_text_does_not_steer_the_terminal(tmp_path, monkeypatch, capsys):
    update_plans(tmp_path / "regwise.toml", [replace(tuned(), ptxas=ESCAPE, options=(ESCAPE,))])
    (tmp_path / "k.ptx").write_text(PTX)
    here = str(make_recipe("sm_90").ptxas.parent)
    variables = {"REGWISE_PLAN": "regwise.toml", "REGWISE_TARGETS": "sm_90", "_HERE_": here}
    monkeypatch.setattr(os, "environ", {**os.environ, **variables})
    monkeypatch.setattr("regwise.launcher.hooks._become", lambda command: None)
    monkeypatch.chdir(tmp_path)
    run_hook("ptxas", ["-arch=sm_90", "k.ptx", "-o", "k.cubin"])
    warning = capsys.readouterr().err
    assert "]0;title" in warning
    assert warning.rstrip("\n").isprintable()


TEXT = ("%rd1;\n  trap; // smuggled",)


@pytest.mark.parametrize(
    "settings",
    [
        Specialise(inputs=TEXT, cases=((1,),)),
        Unreached(inputs=TEXT, cases=((1,),), pointers=("0+0:8",), ahead=8),
        Park(pressure=1, shared_bytes=4096, keep=TEXT, park=(*TEXT, "%rd1")),
        Pin(registers=8, keep=TEXT),
        Recompute(pressure=1, keep=TEXT),
        Reload(pressure=1, keep=TEXT),
    ],
)
def test_a_plans_text_does_not_become_ptx(settings):
    try:
        ptx = print_module(builder_for().rewritten(Plan(passes=(settings,))).module)
    except PlanError:
        ptx = PTX
    assert "smuggled" not in ptx
