import pytest

from regwise.toolchain.abridging import LONGEST_NAME, abridge, abridge_each

LAUNCH = "grid::detail::launch_from_parameter_memory<grid::detail::ForEach<{}, {}, grid::Gpu> >"
RANGE = "grid::Range<grid::Gpu, grid::Schedule<grid::Static>, int>"


def test_a_name_that_fits_is_left_alone():
    assert abridge("ns::flux<std::complex<float> >") == "ns::flux<std::complex<float> >"


def test_namespaces_go_first():
    name = (
        "a_long_namespace::detail::flux<a_long_namespace::Cell<float>::Face, main::{lambda()#1} >"
    )
    assert abridge(name) == "flux<Cell<float>::Face, main::{lambda()#1}>"


def test_functions_named_inside_lose_their_parameters():
    parameters = "float const*, float const*, float*, int, int, int"
    name = f"apply<&(ns::step({parameters})), solve({parameters})::{{lambda(int)#2}}>"
    assert abridge(name) == "apply<&step, solve()::{lambda(int)#2}>"


def test_alone_a_name_keeps_its_last_argument_unless_that_is_nested():
    assert abridge("tile<" + "unsigned long, " * 9 + "128>").endswith("...128>")
    assert "<ForEach<Walls, Range<" in abridge(LAUNCH.format("app::Walls", f"{RANGE}, {RANGE}"))


def test_names_shown_together_keep_the_words_that_tell_them_apart():
    functors = {
        "app::Gradient<grid::Gpu, double, 3, true, app::Periodic>::Init": "Init",
        "app::Gradient<grid::Gpu, double, 3, true, app::Periodic>": "Gradient",
        "app::Gradient<grid::Gpu, double, 3, true, app::Walls>": "Walls",
        "main::{lambda(int, int, int)#1}": "#1",
        "main::{lambda(int, int, int)#2}": "#2",
    }
    cut = list(abridge_each(LAUNCH.format(functor, RANGE) for functor in functors).values())
    assert len(set(cut)) == len(functors)
    assert all(word in text for word, text in zip(functors.values(), cut, strict=True))
    assert all(text.startswith("launch_from") and len(text) <= LONGEST_NAME for text in cut)


@pytest.mark.parametrize(
    "name", ["x" * 500, "<" * 500, "f<" + "int, " * 500 + "7>", "f<" + "y" * 99]
)
def test_any_name_is_cut_to_the_limit(name):
    assert len(abridge(name)) <= LONGEST_NAME
    assert abridge(name)[0] == name[0]
