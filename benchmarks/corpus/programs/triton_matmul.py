"""Write the PTX of a half-precision matmul to the path given, and print Triton's ptxas."""

import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.compiler import get_ptxas
from triton.compiler import ASTSource


@triton.jit
def matmul(a, b, c, n, k, rows: tl.constexpr, columns: tl.constexpr, depth: tl.constexpr):
    row = tl.program_id(0) * rows + tl.arange(0, rows)
    column = tl.program_id(1) * columns + tl.arange(0, columns)
    step = tl.arange(0, depth)
    total = tl.zeros((rows, columns), dtype=tl.float32)
    for start in range(0, k, depth):
        inner = start + step
        left = tl.load(a + row[:, None] * k + inner[None, :], mask=inner[None, :] < k, other=0)
        right = tl.load(b + inner[:, None] * n + column[None, :], mask=inner[:, None] < k, other=0)
        total = tl.dot(left, right, total)
    tl.store(c + row[:, None] * n + column[None, :], total.to(tl.float16))


tiles = {"rows": 128, "columns": 256, "depth": 64}
arguments = {"a": "*fp16", "b": "*fp16", "c": "*fp16", "n": "i32", "k": "i32"}
aligned = {(position,): [["tt.divisibility", 16]] for position in range(len(arguments))}
source = ASTSource(matmul, arguments | dict.fromkeys(tiles, "constexpr"), tiles, aligned)
compiled = triton.compile(source, target=GPUTarget("cuda", 90, 32), options={"num_warps": 4})
Path(sys.argv[1]).write_text(compiled.asm["ptx"])
print(get_ptxas(90).path)
