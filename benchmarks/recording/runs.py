"""The ways to run a program that are compared."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import msgspec

import regwise
from regwise.toolchain.tools import find_cupti, find_tool

HERE = Path(__file__).parent
Command = Sequence[str | Path]


class Run(msgspec.Struct):
    seconds: float
    peak_bytes: int
    """Of the largest process."""
    status: int
    output: str
    errors: str


class Runner:
    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self.recording = scratch / "recording"
        self._floor = scratch / "floor.so"
        self._result = scratch / "result.json"
        self._stopwatch = [sys.executable, "-S", HERE / "stopwatch.py", self._result]

    def build(self, arch: str) -> Path:
        """Returns the program of workloads."""
        program, cupti = self.scratch / "workloads", find_cupti()
        nvcc = [find_tool("nvcc").path, "-std=c++17", "-O2", f"-arch={arch}"]
        subprocess.run([*nvcc, HERE / "workloads.cu", "-o", program], check=True)
        includes = [f"-I{directory}" for directory in cupti.include_directories]
        linking = [cupti.library, "-Xlinker", f"-rpath={cupti.library.parent}", "-o", self._floor]
        compiler = [find_tool("c++").path, "-O2", "-shared", "-fPIC", *includes]
        subprocess.run([*compiler, HERE / "floor.cpp", *linking], check=True)
        return program

    def plain(self, command: Command, **variables: str) -> Run:
        subprocess.run([*self._stopwatch, *command], env=os.environ | variables, check=True)
        return self._read_result(command)

    def under_cupti(self, command: Command) -> Run:
        return self.plain(command, CUDA_INJECTION64_PATH=str(self._floor))

    def recorded(self, command: Command) -> Run:
        """Everything that the recorder does but snapshots: no kernel has this name."""
        return self.with_snapshots(command, kernel="not_a_kernel")

    def with_snapshots(self, command: Command, kernel: str | None = None) -> Run:
        shutil.rmtree(self.recording, ignore_errors=True)
        profile = regwise.record([*self._stopwatch, *command], output=self.recording, kernel=kernel)
        if profile.notes or not profile.gpu_seconds:
            sys.exit(f"{command[0]} was not recorded: {profile.notes}")
        return self._read_result(command)

    def _read_result(self, command: Command) -> Run:
        run = msgspec.json.decode(self._result.read_bytes(), type=Run)
        if run.status:
            sys.exit(f"{' '.join(map(str, command))} ended with status {run.status}\n{run.errors}")
        return run
