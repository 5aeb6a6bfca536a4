import json
import os
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MEMORY = ROOT / "tests/kernels/memory.cu"


@pytest.mark.long
def test_the_example_is_limited_by_registers(regwise_here):
    result = regwise_here("explain", ROOT / "examples/flux.cu", "--", "-arch=sm_90", "-lineinfo")
    assert (result.returncode, result.stderr) == (0, "")
    assert "sm_90, 256 threads (assumed; set it with --block)" in result.stdout
    counts = re.search(r"([\d,]+) in PTX +(\d+) live at the peak +(\d+) allocated", result.stdout)
    virtual, live, allocated = (int(count.replace(",", "")) for count in counts.groups())
    assert virtual > allocated > live > 100
    assert re.search(r"limited by registers\nstep up +\d+ registers would fit", result.stdout)


@pytest.mark.long
def test_many_kernels_give_a_table_then_the_first_in_detail(regwise_here):
    lines = regwise_here("explain", MEMORY, "--arch", "sm_90").stdout.splitlines()
    assert lines[0].endswith("sm_90, 10 kernels")
    assert [line.split()[-1] for line in lines[2:4]] == ["spilling_callee", "spilling"]
    assert sum("live at the peak" in line for line in lines) == 1
    assert any(re.search(r" 2 +\d+ B +\d+ B +`state\[", x) for x in lines)
    assert "-k spilling " in lines[-1]


def test_json_has_every_kernel_in_detail(regwise_here):
    report = json.loads(regwise_here("explain", MEMORY, "--json", "--arch", "sm_90").stdout)
    assert report["schema"] == 1
    assert all(kernel["registers"]["live"] for kernel in report["kernels"])
    tiled = next(kernel for kernel in report["kernels"] if kernel["name"] == "tiled")
    assert (tiled["demangled"], tiled["arch"]) == ("tiled", "sm_90")
    assert (tiled["stack_bytes"], tiled["shared_bytes"]) == (0, 16 * 17 * 4)
    assert tiled["registers"].keys() >= {"virtual", "live", "allocated"}
    assert tiled["spills"].items() >= {"store_bytes": 0, "load_bytes": 0}.items()
    assert tiled["occupancy"].items() >= {"blocks": 8, "warps": 64, "limit": "warps"}.items()


def test_flags_follow_the_dashes_and_source_stays_text(regwise_here, tmp_path):
    source = tmp_path / "my [red] kernél.cu"
    text = b"__global__ void f(int *a) { int t[N] = {}; ++t[a[1]]; a[0] = t[a[2]]; } // [/b] \xe9"
    source.write_bytes(b"\xef\xbb\xbf\r\n" + text + b"\r\n")
    result = regwise_here("explain", source, "--block", "8x8", "--", "-DN=50", "-arch=sm_86", "-dc")
    assert "f(int*)   sm_86, 64 threads\n" in result.stdout
    assert "this is relocatable code, linked alone" in result.stdout
    assert "200 B, no spills" in result.stdout
    assert re.search(r"my \[red\] kernél.cu:2 \| +__global__ .* // \[/b\]", result.stdout)


def test_a_fragment_gets_two_counts_and_a_note(regwise_here, tmp_path):
    (tmp_path / "a.ptx").write_text("add.s32 %r3, %r1, %r2;\nst.global.u32 [%rd1], %r3;")
    output = regwise_here("explain", tmp_path / "a.ptx").stdout
    assert "4 in PTX   4 live at the peak\n" in output
    assert "note: this cannot be assembled" in output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.cu"], "cannot read missing.cu"),
        ([MEMORY, "--arch", "sm_9"], "unknown architecture"),
        ([MEMORY, "--arch", "sm_90", "-k", "tiles", "--json"], "kernels: tiled"),
        ([MEMORY, MEMORY], "takes one file"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(regwise_here, arguments, message):
    result = regwise_here("explain", *arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith("error: ")
    assert message in result.stderr


def test_a_file_name_that_is_not_utf_8_reaches_the_json(tmp_path, regwise_cli):
    body = "ld.param.u64 %a, [p]; mov.u32 %r, %tid.x; st.global.u32 [%a], %r; ret;"
    path = tmp_path / os.fsdecode(b"caf\xe9.ptx")
    path.write_text(
        ".version 8.0\n.target sm_90\n.address_size 64\n"
        f".entry k(.param .u64 p)\n{{\n.reg .b64 %a;\n.reg .b32 %r;\n{body}\n}}\n"
    )
    result = regwise_cli("explain", path, "--json")
    assert "caf\ufffd.ptx" in json.dumps(json.loads(result.stdout), ensure_ascii=False)


@pytest.mark.parametrize(("block", "words"), [("32,32,2", "not 2048"), ("16*16", "as 16x16")])
def test_a_block_that_cannot_be_is_refused(regwise_here, block, words):
    result = regwise_here("explain", MEMORY, "--block", block)
    assert (result.returncode, words in result.stderr) == (2, True)
