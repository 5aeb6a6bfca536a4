"""Write the PTX of a 3×3 SVD, forward and backward, to the path given."""

import shutil
import sys
from pathlib import Path

import warp as wp

output = Path(sys.argv[1])
wp.config.kernel_cache_dir = str(output.parent / "cache")


@wp.kernel
def decompose(
    matrices: wp.array(dtype=wp.mat33),
    rotations: wp.array(dtype=wp.mat33),
    stretches: wp.array(dtype=wp.vec3),
):
    i = wp.tid()
    u, sigma, v = wp.svd3(matrices[i])
    rotations[i] = u * wp.transpose(v)
    stretches[i] = sigma


wp.init()
wp.compile_aot_module(decompose.module, arch=90, module_dir=output.parent / "module", use_ptx=True)
shutil.copy(next((output.parent / "module").glob("*.ptx")), output)
