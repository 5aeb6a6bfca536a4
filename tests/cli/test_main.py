import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

OCCUPANCY = [sys.executable, "-m", "regwise", "occupancy", "--registers=40", "--block=64"]


def run_failing(statement):
    program = f"""
import os, signal, time
from regwise.cli import main
def failing() -> None:
    {statement}
main.COMMANDS = (failing,)
main.main()
"""
    return subprocess.run(
        [sys.executable, "-c", program, "failing"], capture_output=True, text=True
    )


def test_version(regwise_cli):
    assert regwise_cli("--version").stdout == f"regwise {version('regwise')}\n"


def test_an_error_is_one_message_in_which_the_users_text_is_inert(regwise_cli):
    result = regwise_cli("occupancy", "--registers=1", "--block=1", "--arch=[/b]:smile:\x1b[2J")
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith("error: unknown architecture `[/b]:smile:\ufffd[2J`\nhelp: ")


def test_a_file_error_names_the_file():
    result = run_failing("open('/no/such file')")
    assert result.returncode == 2
    assert result.stderr == "error: /no/such file: No such file or directory\n"


def test_ctrl_c_is_quiet():
    result = run_failing(
        "signal.signal(2, signal.default_int_handler); os.kill(os.getpid(), 2); time.sleep(60)"
    )
    assert (result.returncode, result.stderr) == (130, "")


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_closed_pipe_is_quiet(options):
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([*OCCUPANCY, *options], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")


def test_a_full_disk_is_an_error():
    with Path("/dev/full").open("w") as full:
        result = subprocess.run(OCCUPANCY, stdout=full, stderr=subprocess.PIPE)
    assert result.returncode == 2
    assert result.stderr.startswith(b"error: No space left on device\nhelp: make room")


def test_listing_the_commands_loads_nothing_heavy():
    program = "import sys, regwise.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"numpy", "rich", "cuda", "tree_sitter", "pydantic"} & set(loaded)
