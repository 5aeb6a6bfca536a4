import functools
import json
import re
import shutil
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[1]
SOURCE = TESTS / "listing" / "kernels" / "crowded.cu"


@pytest.fixture(scope="module")
def show(regwise_here):
    @functools.cache
    def run(*args, path=SOURCE, **env):
        result = regwise_here("show", path, "--arch", "sm_90", *args, env=env)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    return run


@pytest.fixture(scope="module")
def code(show):
    (kernel,) = json.loads(show("-k", "crowded", "--json"))["kernels"]
    rows = [row for f in kernel["functions"] for p in f["passages"] for row in p["rows"]]
    return [instruction for row in rows for instruction in row["machine"]]


@pytest.mark.parametrize("columns", [None, 60, 80, 200])
def test_no_width_loses_an_instruction_or_a_spill(show, code, columns):
    text = show("-k", "crowded", COLUMNS=columns)
    assert max(map(len, text.splitlines())) <= (columns or 200)
    assert not re.search(r" $", text, re.MULTILINE)
    for instruction in code:
        start = re.escape(instruction["text"].split()[0])
        assert re.search(
            rf"(?m)^ *{instruction['live']}\b.* {instruction['offset']:04x}  {start}", text
        )
    spills = [instruction for instruction in code if instruction["spill"]]
    assert len(re.findall(r"  (spill|refill)\b", text)) == len(spills) > 0
    assert re.search(r"spill state\[\d+\]", text)


@pytest.mark.long
def test_ptx_is_beside_machine_code_only_where_there_is_room(show):
    together = re.compile(r"sub\.f32 .* FADD .* gap")
    assert together.search(show("-k", "roomy"))
    narrow = show("-k", "roomy", COLUMNS=80)
    assert not together.search(narrow)
    assert re.search(r"sub\.f32 .*\n.* FADD .* gap", narrow)


@pytest.mark.long
def test_reuse_and_conflicts_are_shown_as_estimates(show):
    path = TESTS / "kernels" / "outer_product.cu"
    text = show("-k", "floats", path=path)
    assert re.search(r"FFMA .*\b(R\d+)\b.*\[reuses \1\b", text)
    assert "[ ]: an estimate" in text


def test_a_file_of_many_kernels_gets_the_first_and_the_names_of_the_rest(show, tmp_path):
    path = tmp_path / "many.ptx"
    entries = (f".entry k{number}() {{ ret; }}\n" for number in range(5))
    path.write_text(".version 8.0\n.target sm_90\n" + "".join(entries))
    text = show(path=path)
    assert text.count(" allocated") == 1
    assert "4 other kernels" in text
    assert text.endswith("k1 k2 k3 k4\n")


def test_ptx_alone_goes_to_standard_output(show):
    assert show("--ptx") == json.loads(show("--ptx", "--json"))["ptx"]


def test_a_file_as_people_save_it_reads_the_same(show, tmp_path):
    folder = tmp_path / "mes kernels é"
    shutil.copytree(SOURCE.parent, folder)
    odd = SOURCE.read_bytes().replace(b"\n", b"\r\n").replace(b"More is", b"Voil\xe0:")
    (folder / SOURCE.name).write_bytes(b"\xef\xbb\xbf" + odd)
    options = "--line", "25-33"
    assert show(*options, path=folder / SOURCE.name) == show(*options)


def test_source_cannot_steer_the_terminal(show, tmp_path):
    path = tmp_path / "k.cu"
    path.write_text("__global__ void k(int *out) { *out = 1; }  // \x1b[2J [bold]x\n")
    text = show("--", "-lineinfo", path=path)
    assert "\x1b" not in text
    assert "[2J [bold]x" in text


@pytest.mark.parametrize("options", [("--variable", "gpa"), ("--line", "2")])
def test_a_miss_is_one_message_and_status_2(regwise_here, options):
    result = regwise_here("show", SOURCE, "--arch", "sm_90", *options)
    assert (result.returncode, result.stdout) == (2, "")
    assert re.fullmatch(r"error: .*\nhelp: .*\n", result.stderr)
