"""Corners of the instruction set, each of which a pass and its proof must both respect."""

import pytest

from regwise.build.passes import checked_pass
from regwise.build.variants import Builder
from regwise.checker.claim import Claim, UnprovenError
from regwise.checker.load_order import prove_only_loads_freed
from regwise.checker.paths import Paths
from regwise.checker.split.hazards import Hazards
from regwise.checker.values.proof import prove_same_values
from regwise.model.errors import PlanError
from regwise.model.passes import Coalesce, Divide, Park, Prefetch, Specialise, Widen
from regwise.ptx.parser import parse
from regwise.ptx.printer import print_module
from regwise.rewrite.editing import thread_slots
from regwise.rewrite.hazards import why_left_alone
from regwise.rewrite.subject import Subject
from regwise.toolchain.ptxas import make_recipe

LONG_WAIT = "st.global.b32 [%out+64], %b;\n" * 20
SWIZZLING = (
    "cp.async.bulk.tensor.1d.global.shared::cta.tile.bulk_group [%out, {%a}], [tiles];",
    "wgmma.mma_async.sync.aligned.m64n8k16.f16.f16.f16 {%s, %t}, %x, %y, 1, 1, 1, 0, 0;",
)


def module(body, top="", target="sm_90"):
    text = f""".version 8.8
        .target {target}
        .address_size 64
        {top}
        .visible .entry k(.param .u64 out, .param .u32 n) .maxntid 128 {{
            .reg .b64 %out, %x, %y, %z, %w; .reg .b32 %a, %b, %c, %r, %s, %t; .reg .pred %p, %q;
            ld.param.u64 %out, [out];
            ld.global.v2.b64 {{%x, %y}}, [%out]; ld.global.b64 %z, [%out+16];
            ld.global.v2.b32 {{%a, %b}}, [%out+32]; ld.global.b32 %c, [%out+48];
            {body}
            st.global.b64 [%out], %z; st.global.b32 [%out+8], %c;
            ret;
        }}"""
    return parse(print_module(parse(text)))


def rewritten(settings, *args, **kwargs):
    return checked_pass(Subject(module(*args, **kwargs), "k"), settings)


def prove(before, after):
    prove_same_values(Claim(module(before), module(after), "k", {}))


def parking(register):
    return Park(pressure=64, shared_bytes=16384, park=(register,))


@pytest.mark.parametrize("instruction", SWIZZLING)
def test_slots_leave_swizzled_tiles_where_they_are_in_their_pattern(instruction, monkeypatch):
    body, top = instruction + LONG_WAIT, ".extern .shared .align 16 .b8 tiles[];"
    (slots,) = (v for v in rewritten(parking("%c"), body, top).module.variables if not v.linkage)
    assert (slots.dimensions, slots.align) == ((1024,), 1024)
    monkeypatch.setattr(thread_slots, "_ALIGNMENT_OF_TILES", 128)
    with pytest.raises(UnprovenError, match="swizzling"):
        rewritten(parking("%c"), body, top)


def test_no_slots_are_added_where_the_size_of_shared_memory_is_read_in_a_vector():
    with pytest.raises(UnprovenError, match="how much it has"):
        rewritten(parking("%c"), "mov.b64 %z, {%total_smem_size, %a};" + LONG_WAIT)


@pytest.mark.parametrize(
    ("register", "product", "total"),
    [
        ("%w", "mul.rn.f32x2 %w, %x, %y;", "add.rn.f32x2 %z, %w, %z;"),
        ("%s", "mul.f32 %r, %a, %b; cvt.f32.f32 %s, %r;", "add.f32 %c, %s, %c;"),
        ("%s", "mul.f32 %r, %a, %b; or.b32 %s, %r, 0;", "add.f32 %c, %s, %c;"),
        ("%s", "mul.f32 %r, %a, %b; selp.f32 %s, %r, %b, 1;", "add.f32 %c, %s, %c;"),
    ],
)
def test_a_product_that_ptxas_may_fuse_is_not_parted_from_its_sum(register, product, total):
    with pytest.raises(PlanError, match="can be parked"):
        rewritten(parking(register), product + LONG_WAIT + total)
    bits, spare = (64, "%x") if register == "%w" else (32, "%t")
    detour = f"""mov.u32 %a, %nctaid.z; shr.u32 %a, %a, 16; cvt.u{bits}.u32 {spare}, %a;
        xor.b{bits} {register}, {register}, {spare};"""
    with pytest.raises(UnprovenError):
        prove(product + total, product + detour + total)


@pytest.mark.parametrize(
    "body",
    [
        "mul.f32x2 %w, %x, %y; sub.f32x2 %z, %z, %w;",
        "mul.rn.f32x2 %w, %x, %y; add.rn.f32x2 %z, %z, %w;",
        "mul.f32.ftz %r, %a, %b; sub.f32.ftz %c, %c, %r;",
    ],
)
def test_arithmetic_whose_fusion_cannot_be_written_out_keeps_its_machine_code(body):
    builder = Builder(module(body, target="sm_100"), "k", make_recipe("sm_100"))
    assert print_module(builder.prepared) == print_module(builder.module)


@pytest.mark.parametrize("reading", ["mov.b64 %z, {%clock, %clock_hi};", "mov.u32 %c, %smid+1;"])
def test_a_clock_inside_another_operand_is_read_where_it_was(reading):
    with pytest.raises(UnprovenError):
        prove(reading + LONG_WAIT, LONG_WAIT + reading)


def test_a_report_value_is_a_result_of_its_wait():
    wait = "mbarrier.try_wait.parity.phase_type::primary.shared.b64 %p|%q, %c, [%a], %b;"
    with pytest.raises(UnprovenError):
        prove(wait, f"mov.b32 %r, %c; {wait} mov.b32 %c, %r;")


def test_the_proof_of_early_loads_keeps_a_wgmmas_readers_after_its_wait():
    wait, reader = "wgmma.wait_group.sync.aligned 0;", "add.s32 %c, %s, 1;"
    before, after = (module(SWIZZLING[1] + rest) for rest in (wait + reader, reader + wait))
    lines = {(i.opcode, i.modifiers, i.operands): i.line for i in before.kernels[0].instructions}
    origins = tuple(lines[i.opcode, i.modifiers, i.operands] for i in after.kernels[0].instructions)
    with pytest.raises(UnprovenError, match="orders memory"):
        prove_only_loads_freed(Claim(before, after, "k", {"k": origins}))


def test_a_global_variable_in_the_body_is_not_copied():
    body = "{ .global .b32 count; ld.global.b32 %c, [count]; st.global.b32 [count], %a; }"
    with pytest.raises(UnprovenError):
        rewritten(Specialise(inputs=("%ntid.x",), cases=((128,),)), body)
    with pytest.raises(UnprovenError, match="global variable"):
        Hazards(module(body), Paths(module(body).kernels[0]))


def test_a_load_that_is_a_last_use_is_not_made_twice():
    body = "div.rn.f32 %r, %a, %b; ld.local.lu.b32 %s, [%x]; div.rn.f32 %c, %s, %r;"
    assert print_module(rewritten(Divide(), body).module).count("ld.local.lu") == 1


@pytest.mark.parametrize("settings", [Coalesce(), Prefetch(), Widen()])
def test_an_access_by_index_is_passed_over(settings):
    body = "ld.global.b32 %c, table[%a]; st.global.b32 table[2], %b;"
    with pytest.raises(PlanError, match=r"^no "):
        rewritten(settings, body, ".global .b32 table[8];")


def test_an_address_that_is_folded_stays_unified():
    body = "add.s64 %w, %out, 128; ld.global.b32 %c, [%w].unified;"
    text = print_module(rewritten(Specialise(inputs=("%ntid.x",), cases=((128,),)), body).module)
    assert text.count("+128].unified") == 1


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("shfl.up.b32 %c, %a, 1, 0;", "running in step"),
        ("setp.eq.u32 %p, %a, 0; vote.ballot.b32 %c, %p;", "running in step"),
        ("cvta.shared.u64 %w, %x; st.volatile.b32 [%w], %a;", "running in step"),
        ("mov.u32 %c, %novelty;", "%novelty"),
        (".global .b32 count; st.global.b32 [count], %a;", "global variable"),
    ],
)
def test_a_kernel_is_left_alone(body, reason):
    assert reason in why_left_alone(module(body))


@pytest.mark.parametrize(
    "body",
    [
        "shfl.sync.up.b32 %c, %a, 1, 0, -1;",
        "st.volatile.b32 [%x], %a;",
        "mov.u32 %c, %locality_domain_id;",
        "mov.u64 %z, %oddly_named;",
    ],
)
def test_a_kernel_that_is_nearly_one_of_those_is_not(body):
    assert why_left_alone(module(body, ".global .b32 %oddly_named;")) is None
