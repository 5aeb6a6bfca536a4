import pytest

from regwise.toolchain.demangle import bare_name, demangle, short_name


@pytest.mark.parametrize(
    ("name", "readable", "short"),
    [
        ("f", "f", "f"),
        ("_Znonsense", "_Znonsense", "_Znonsense"),
        ("_Z4fluxPd", "flux(double*)", "flux"),
        ("_ZN2ns4fluxIdEEvPT_", "void ns::flux<double>(double*)", "ns::flux<double>"),
        ("_Z1kIjLi4EEvPFviE", "void k<unsigned int, 4>(void (*)(int))", "k<unsigned int, 4>"),
        ("_ZN12_GLOBAL__N_11kEPi", "(anonymous namespace)::k(int*)", "k"),
        ("__nv_static_23__532d30e7_4_l_cu__Z2gov__Z1sPi", "s(int*)", "s"),
        ("_ZN28_INTERNAL_532d30e7_4_l_cu_go4stepEi", "step(int)", "step"),
        ("_ZNK1SclEi", "S::operator()(int) const", "S::operator()"),
        ("_ZltRK1SS1_", "operator<(S const&, S const&)", "operator<"),
        ("_Znwm", "operator new(unsigned long)", "operator new"),
        (
            "_Z4eachIZ4mainEUliE_EvT_",
            "void each<main::{lambda(int)#1}>(main::{lambda(int)#1})",
            "each<main::{lambda(int)#1}>",
        ),
        (
            "_Z1kILi1EENSt9enable_ifIXltT_Li2EEvE4typeEv",
            "std::enable_if<(1)<(2), void>::type k<1>()",
            "k<1>",
        ),
        (
            "_Z1kILi1EENSt9enable_ifIXgeT_Li2EEvE4typeEv",
            "std::enable_if<(1)>=(2), void>::type k<1>()",
            "k<1>",
        ),
    ],
)
def test_names(name, readable, short):
    assert demangle(name) == readable
    assert short_name(name) == short


def test_a_symbol_too_long_for_the_runtime_is_still_read():
    names = [f"Argument{number}" for number in range(100, 200)]
    symbol = "_Z1kIJ" + "".join(f"{len(name)}{name}" for name in names) + "EEvv"
    assert short_name(symbol) == f"k<{', '.join(names)}>"


def test_the_bare_name_of_a_member_of_a_template_is_the_members():
    assert bare_name("_ZN2ns5StackIiE4pushIfEEvT_") == "push"


def test_a_name_that_doubles_with_each_part_stays_mangled(monkeypatch):
    def doubling(times):
        parts = (f"S_IS{n}_S{n}_E" for n in "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY"[:times])
        return "_Z1f1AIiiE" + "".join(parts)

    monkeypatch.setattr("regwise.toolchain.demangle._FILTER_SECONDS", 0.05)
    assert len(demangle(doubling(10))) > 2**10
    assert demangle(doubling(35)) == doubling(35)
