"""hashcat's sha512crypt through clang: OpenCL, a huge module, a stack without spills."""

import re
import shutil
from pathlib import Path

from benchmarks.corpus.entry import ARCH, PTX_NAME, Entry
from benchmarks.corpus.packages import run
from regwise.model.errors import RegwiseError
from regwise.toolchain.ptxas import make_recipe

KERNELS = Path("/usr/share/hashcat/OpenCL")
BUILTINS = Path("/usr/lib/clc/nvptx64--nvidiacl.bc")

# What hashcat's host program defines for this hash on an NVIDIA GPU, and clang's word for `asm`.
_DEFINES = f"""
    KERNEL_STATIC INCLUDE_PATH={KERNELS} XM2S(x)=#x M2S(x)=XM2S(x) LOCAL_MEM_TYPE=1 VENDOR_ID=32
    CUDA_ARCH=900 DEVICE_TYPE=4 VECT_SIZE=1 DGST_R0=0 DGST_R1=1 DGST_R2=2 DGST_R3=3 DGST_ELEM=16
    KERN_TYPE=1800 ATTACK_EXEC=10 ATTACK_KERN=0 ATTACK_MODE=0 _unroll asm=__asm__"""


def generate(folder: Path) -> Entry:
    clang, source = shutil.which("clang-19"), KERNELS / "m01800-pure.cl"
    if not (clang and source.exists() and BUILTINS.exists()):
        help = "sudo apt install clang-19 libclc-19 hashcat-data"
        raise RegwiseError("clang, libclc or hashcat's kernels are missing", help=help)
    flags = (
        *f"-x cl -cl-std=CL1.2 -target nvptx64-unknown-nvidiacl -march={ARCH} -O3 -S".split(),
        *("-Xclang", "-mlink-builtin-bitcode", "-Xclang", str(BUILTINS)),
        *("-gline-directives-only", "-fno-dwarf-directory-asm"),
        *(f"-D{define}" for define in _DEFINES.split()),
    )
    ptx = run(Path(clang), *flags, source, "-o", "-")
    # Line directives bring unused labels, some inside `call` statements, where ptxas refuses them.
    (folder / PTX_NAME).write_text(re.sub(r"(?m)^\$L__tmp\d+:$", "", ptx))
    return Entry(ptx=folder / PTX_NAME, recipe=make_recipe(ARCH), source=source, flags=flags)
