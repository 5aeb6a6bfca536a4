import pytest

from regwise.inputs.selection import matches, select
from regwise.model.errors import RegwiseError
from regwise.toolchain.abridging import abridge_each
from regwise.toolchain.demangle import short_name

FLUX = "_ZN2ns4fluxIdLi3EEEvPT_"  # void ns::flux<double, 3>(double*)


@pytest.mark.parametrize(
    "pattern",
    [
        FLUX,
        "void ns::flux<double, 3>(double*)",
        "ns::flux<double,3>",
        "ns::flux",
        "flux<double, *>",
        "flux",
        "fl?x",
        "*lu*",
    ],
)
def test_every_spelling_matches(pattern):
    assert matches(pattern, FLUX)


@pytest.mark.parametrize("pattern", ["flu", "Flux", "ns", "double", "flux<float*", "", "["])
def test_a_part_of_the_name_does_not(pattern):
    assert not matches(pattern, FLUX)


def test_no_match_lists_the_kernels_or_the_nearest():
    with pytest.raises(RegwiseError, match=r"its kernels are add, ns::flux<double, 3>"):
        select("sub", ["add", FLUX], "a.cu")
    with pytest.raises(RegwiseError, match=r"nearest of its 21 kernels: gather$"):
        select("gahter", ["gather", *(f"k{n}" for n in range(20))], "a.cu")


@pytest.mark.parametrize("limit", [20, 40, 60])
def test_a_name_copied_from_a_table_picks_its_kernel(limit):
    launch = "_ZN9framework6detail6launchIN11application{}ENS_11RangePolicyENS_8ScheduleEEEvT_"
    names = [launch.format("4Grad"), launch.format("4Flux")]
    shown = abridge_each(map(short_name, names), limit).values()
    assert [select(pattern, names, "a.cu") for pattern in shown] == [[name] for name in names]


def test_a_part_of_a_name_is_offered_as_a_glob():
    with pytest.raises(RegwiseError, match=r"`-k '\*double\*'` matches 1"):
        select("double", ["add", FLUX], "a.cu")
