import csv
import io
import json
import shlex
import shutil

import msgspec
import pytest
from msgspec.structs import replace

import regwise
from regwise.render.terminal.kernels import count_cells


@pytest.fixture
def folder(built, tmp_path):
    shutil.copy(built / "lz4.fatbin", tmp_path / '=1+1, "[red]"\x1b[2J.fatbin')
    shutil.copy(built / "libfull.a", tmp_path)
    (tmp_path / "cut.o").write_bytes((built / "bounds.o").read_bytes()[:999])
    return tmp_path


def test_the_table_ends_with_a_command_that_names_its_first_kernel(regwise_cli, built, folder):
    result = regwise_cli("scan", built / "pkg.whl", "cut.o", "--top", 3, cwd=folder)
    scan, lines = regwise.scan(built / "pkg.whl"), result.stdout.splitlines()
    first = scan.kernels[0]
    assert result.returncode == 0
    assert f"{scan.found} kernels for sm_80, sm_90" in lines[0]
    assert lines[2].split()[-3:-1] == [first.arch, first.name]
    assert f"and {scan.found - 3} more" in lines[5]
    expected = ["next:", "regwise", "explain", first.file, "-k", first.name, "--arch", first.arch]
    assert shlex.split(lines[-1]) == expected
    assert result.stderr.startswith("warning: cut.o: the binary is truncated")


def test_json_is_the_record(regwise_cli, folder):
    printed = json.loads(regwise_cli("scan", folder, "--json").stdout)
    assert printed == msgspec.json.decode(msgspec.json.encode(regwise.scan(folder)))
    assert len(printed["problems"]) == 1


def test_in_csv_a_name_is_only_text(regwise_cli, folder):
    result = regwise_cli("scan", ".", "--csv", "-k", "spilling", "--arch", "sm_90", cwd=folder)
    [row] = csv.DictReader(io.StringIO(result.stdout))
    [kernel] = regwise.scan(folder, kernel="spilling", arch="sm_90").kernels
    assert row["file"] == '\'=1+1, "[red]"\N{REPLACEMENT CHARACTER}[2J.fatbin'
    assert (row["member"], row["final"]) == ("", "true")
    assert int(row["registers"]) == kernel.registers.allocated
    assert int(row["spill_store_bytes"]) == kernel.spills.store_bytes
    assert int(row["warps"]) == kernel.occupancy.warps


def test_nothing_readable_is_an_error(regwise_cli, folder):
    result = regwise_cli("scan", "cut.o", cwd=folder)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith(
        "error: no kernel could be read from cut.o\n  cut.o: the binary"
    )


def test_spills_to_shared_memory_show_in_the_table(built):
    kernel = regwise.scan(built / "sm_90.cubin", kernel="add").kernels[0]
    spills = replace(kernel.spills, shared_store_bytes=24, shared_load_bytes=40)
    assert count_cells(replace(kernel, spills=spills), zero="-")[1] == "24/40 shared"
