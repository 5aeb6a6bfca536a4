from regwise.binary.cubin import Cubin
from regwise.ptx.parser import parse
from regwise.ptx.pressure import peak_pressure
from regwise.toolchain.nvcc import compile_to_ptx
from regwise.toolchain.ptxas import assemble


def test_the_peak_is_close_to_what_ptxas_allocates(kernels):
    compilation = compile_to_ptx(kernels / "held.cu", [], "sm_90")
    cubin = Cubin(assemble(compilation.ptx, compilation.recipe).cubin)
    small, large = parse(compilation.ptx).kernels
    for kernel in (small, large):
        assert 0.85 < peak_pressure(kernel).registers / cubin.resources(kernel.name).registers < 1.1


def test_values_from_parameters_and_constants_alone_are_left_out():
    (kernel,) = parse("""
        ld.param.u64 %rd1, [data];
        cvta.to.global.u64 %rd2, %rd1;
        ld.const.f64 %fd1, [scale];
        mov.u32 %r1, %ntid.x;
        mov.u32 %r2, %tid.x;
        mov.u32 %r3, 0;
    again:
        ld.global.f64 %fd2, [%rd2];
        setp.lt.u32 %p1, %r3, %r2;
        mul.f64 %fd3, %fd2, %fd1;
        st.global.f64 [%rd2], %fd3;
        add.u32 %r3, %r3, %r1;
        @%p1 bra again;""").kernels
    peak = peak_pressure(kernel)
    assert [register.name for register in peak.live] == ["%r2", "%r3", "%fd2"]
    assert (peak.registers, peak.instruction.opcode, peak.loop_depth) == (4, "setp", 1)


def test_the_parameters_of_a_device_function_take_registers():
    body = "(.param .b64 x) { ld.param.b64 %rd1, [x]; st.b32 [%rd1], 0; }"
    peaks = [peak_pressure(parse(f".{kind} f{body}").function("f")) for kind in ("entry", "func")]
    assert [peak.registers for peak in peaks] == [0, 2]


def test_an_empty_body_holds_nothing():
    assert peak_pressure(parse(".entry k() {}").function("k")).registers == 0
