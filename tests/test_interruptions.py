"""Signals to real commands. A named pipe in place of a header keeps the compiler busy for ever."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

REGWISE = [sys.executable, "-m", "regwise"]
COMMANDS = {
    "explain": ["explain", "stuck.cu"],
    "show": ["show", "stuck.cu"],
    "fit": ["fit", "stuck.cu", "--registers=32", "-o", "out.ptx"],
    "diff": ["diff", "stuck.cu", "stuck.cu"],
    "check": ["check", "stuck.cu", "--update-baseline"],
    "apply": ["apply", "stuck.cu", "--write"],
}
WAYS = [
    (signal.SIGKILL, os.kill),
    (signal.SIGTERM, os.kill),
    (signal.SIGINT, os.killpg),
    (signal.SIGINT, os.kill),
    (signal.SIGHUP, os.killpg),
    (signal.SIGKILL, os.killpg),
]
POOL = """
from pathlib import Path
from regwise.build.workers import build_workers
from regwise.storage.scratch import scratch_folder
from regwise.toolchain.running import run_tool

def task():
    with scratch_folder():
        run_tool(Path("/bin/sh"), ["-c", "sleep 600; true"])

with build_workers() as pool:
    pool.submit(task).result()
"""
RECORD = """
from pathlib import Path
from regwise.device import recorder

recorder.require_gpu, recorder.local_gpus, recorder.recorder_library = bool, list, bytes
command = ["sh", "-c", "sleep 600; true"]
with recorder.running_recorded(command, Path("kept"), size_limit=0, kernel=None, quiet=False):
    pass
"""


def descendants(pid):
    found = {}
    with contextlib.suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            for child in (task / "children").read_text().split():
                found |= {child: Path(f"/proc/{child}/cmdline").read_text()}
                found |= descendants(child)
    return found


def states(pid):
    """Of its threads: S is asleep, Z has ended."""
    with contextlib.suppress(OSError):
        threads = Path(f"/proc/{pid}/task").iterdir()
        return {(thread / "stat").read_text().rpartition(") ")[2][0] for thread in threads}
    return {"Z"}


def soon(condition):
    deadline = time.monotonic() + 30
    while not (outcome := condition()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return outcome


def files_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def interrupt(tmp_path):
    """Signal a command once a process beneath it matches `busy`. Gives its status and errors."""

    def run(command, busy, number, send):
        with subprocess.Popen(
            command,
            cwd=tmp_path,
            env={**os.environ, "TMPDIR": str(tmp_path)},
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: [signal.signal(n, signal.SIG_DFL) for n in (1, 2)],
        ) as process:
            try:
                assert soon(
                    lambda: any(map(re.compile(busy).match, descendants(process.pid).values()))
                )
                # Until then it may not have told a watcher of the child that it has just started.
                assert soon(lambda: states(process.pid) == {"S"})
                started = descendants(process.pid)
                send(process.pid, number)
                errors = process.communicate(timeout=30)[1]
                assert soon(lambda: all(states(pid) == {"Z"} for pid in started)), started
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
        return process.returncode, errors

    return run


@pytest.mark.long(but_first=1)
@pytest.mark.parametrize(
    ("name", "number", "send"),
    [*(("explain", *way) for way in WAYS), *((name, *WAYS[0]) for name in list(COMMANDS)[1:])],
)
def test_a_compile_leaves_nothing(tmp_path, samples, interrupt, name, number, send):
    (tmp_path / "regwise.toml").write_bytes((samples / "plans-1.toml").read_bytes())
    (tmp_path / "stuck.cu").write_text('#include "never.h"\n')
    os.mkfifo(tmp_path / "never.h")
    before = files_in(tmp_path)
    ended = interrupt([*REGWISE, *COMMANDS[name]], ".*cc1plus.*stuck", number, send)
    assert ended == (130 if number == signal.SIGINT else -number, "")
    assert soon(lambda: files_in(tmp_path) == before), files_in(tmp_path).keys()


@pytest.mark.long(but_first=1)
@pytest.mark.parametrize(("number", "send"), WAYS)
def test_workers_and_their_tools_leave_nothing(tmp_path, interrupt, number, send):
    assert interrupt([sys.executable, "-c", POOL], "sleep", number, send)[0] == -number
    assert soon(lambda: not files_in(tmp_path))


@pytest.mark.long(but_first=2)
@pytest.mark.parametrize(("number", "send"), WAYS)
def test_a_recorded_program_ends_and_the_earlier_recording_stays(
    tmp_path, samples, interrupt, number, send
):
    kept = shutil.copytree(samples / "recording-1", tmp_path / "kept")
    before = files_in(kept)
    status, errors = interrupt([sys.executable, "-c", RECORD], "sleep", number, send)
    assert status == (0 if number == signal.SIGINT else -number)
    assert "Traceback" not in errors
    assert soon(lambda: files_in(kept) == before)
    assert (tmp_path / "kept-incomplete").exists() == (number != signal.SIGKILL)


def test_ctrl_c_during_the_imports_is_quiet(tmp_path):
    (tmp_path / "typer.py").write_text("import os, time; os.kill(os.getpid(), 2); time.sleep(60)")
    result = subprocess.run(
        [*REGWISE, "doctor"],
        cwd=tmp_path,
        capture_output=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert (result.returncode, result.stderr) == (130, b"")
