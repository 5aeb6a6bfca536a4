from regwise.ptx.fragments import why_not_assemblable
from regwise.ptx.parser import parse
from regwise.ptx.pressure import peak_pressure
from regwise.ptx.registers import virtual_registers


def test_ptx_of_2008_gives_counts_and_a_reason(kernels):
    module = parse((kernels / "first_generation.ptx").read_text())
    (kernel,) = module.kernels
    counts = virtual_registers(kernel)
    assert counts.declared == {"u16": 4, "u32": 10, "f32": 4, "pred": 3}
    assert counts.used == {"u16": 2, "u32": 7, "f32": 2, "pred": 1}
    assert counts.total == 21
    assert peak_pressure(kernel).registers == 2
    assert "PTX 1.2 for sm_10" in why_not_assemblable(module)


def test_bare_instructions_give_counts_and_a_reason():
    module = parse("""
        ld.global.f64 %fd1, [%rd1];
        ...
        } // callseq 0
        fma.rn.f64 %fd2, %fd1, %fd1, %fd9;
        @%p1 bra $L__BB0_7;
        st.global.f64 [%rd1+8], %fd2;""")
    (kernel,) = module.kernels
    counts = virtual_registers(kernel)
    assert (counts.declared, counts.used) == ({}, {"f64": 3, "b64": 1, "pred": 1})
    assert counts.total == 5
    assert [register.name for register in peak_pressure(kernel).live] == ["%rd1", "%fd1", "%fd9"]
    assert "no .version" in why_not_assemblable(module)


def test_names_of_any_spelling_take_their_type_from_what_writes_them():
    (kernel,) = parse("""
        ld.param.u32 n, [size];
        mul.wide.u32 bytes, n, 4;
        mov.b64 {low, high}, bytes;
        setp.eq.u32 p|q, low, high;
        @p cvt.rn.f32.u64 real, bytes;""").kernels
    assert virtual_registers(kernel).used == {"u32": 1, "b64": 1, "b32": 2, "pred": 2, "f32": 1}


def test_a_function_may_lack_its_header_its_declarations_and_its_end():
    module = parse(".visible .entry add(.param .u64 a) {\n.reg .f32 %f<5>;\nadd.f32 %f1, %f2, %r1;")
    assert virtual_registers(module.function("add")).total == 6


def test_only_what_ptxas_cannot_take_has_a_reason(constructs):
    assert why_not_assemblable(parse(constructs().ptx)) is None
    assert "32-bit" in why_not_assemblable(parse(".version 6.0 .target sm_52 .address_size 32"))
    assert ".target" in why_not_assemblable(parse(".version 6.0"))
