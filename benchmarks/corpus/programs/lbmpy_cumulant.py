"""Write the CUDA source of a lattice Boltzmann step to the path given."""

import sys
from pathlib import Path

import pystencils
import sympy
from lbmpy import LBMConfig, LBStencil, Method, Stencil, create_lb_update_rule

method = LBMConfig(
    stencil=LBStencil(Stencil.D3Q27),
    method=Method.CUMULANT,
    relaxation_rate=sympy.Symbol("omega"),
    compressible=True,
    fourth_order_correction=0.01,
)
config = pystencils.CreateKernelConfig(target=pystencils.Target.CUDA, function_name="collide")
kernel = pystencils.create_kernel(create_lb_update_rule(lbm_config=method), config)
includes = [f"#include {header}\n" for header in sorted(kernel.required_headers)]
prelude = ["#include <cstdint>\n", "#define RESTRICT __restrict__\n", *includes]
Path(sys.argv[1]).write_text("".join([*prelude, kernel.get_c_code()]))
