"""Compile with NVRTC. The arguments are the source, the PTX to write, and options."""

import os
import sys
from pathlib import Path

from cuda.bindings import nvrtc

source, output, *options = sys.argv[1:]
_, program = nvrtc.nvrtcCreateProgram(Path(source).read_bytes(), os.fsencode(source), 0, [], [])
(status,) = nvrtc.nvrtcCompileProgram(program, len(options), list(map(os.fsencode, options)))
if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
    log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
    nvrtc.nvrtcGetProgramLog(program, log)
    sys.exit(log.decode())
ptx = bytearray(nvrtc.nvrtcGetPTXSize(program)[1])
nvrtc.nvrtcGetPTX(program, ptx)
Path(output).write_bytes(ptx.rstrip(b"\0"))
