from regwise.inputs.selection import select
from regwise.model.report import KernelReport, Registers
from regwise.render.terminal.kernels import selector
from regwise.toolchain.demangle import demangle, short_name

LAUNCH = "_ZN9framework6detail39launch_with_a_copy_of_the_functor_in_itIN{}ENS_5RangeEEEvT_"


def test_the_suggested_pattern_is_short_and_picks_its_kernel_alone():
    names = [LAUNCH.format(f) for f in ("3app4Grad", "3app4Grad4Init", "3app4Flux")]
    kernels = [
        KernelReport(
            name=name,
            demangled=demangle(name),
            short_name=short_name(name),
            arch="sm_90",
            registers=Registers(),
        )
        for name in names
    ]
    patterns = [selector(kernel, kernels) for kernel in kernels]
    assert patterns == ["*Grad, framework*", "*Init*", "*Flux*"]
    assert [select(pattern, names, "a.cu") for pattern in patterns] == [[name] for name in names]
