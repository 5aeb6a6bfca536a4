import pytest

from regwise.model.finding import Excerpt, Finding, Outcome, Remedy
from regwise.render.terminal.explain.findings import print_findings


def finding(text, word):
    outcome = Outcome(
        registers=30,
        spill_store_bytes=8,
        spill_load_bytes=12,
        stack_bytes=0,
        shared_bytes=0,
        blocks=1,
        warps=8,
        max_warps=64,
    )
    start = text.index(word)
    return Finding(
        code="indexed-array",
        severity="warning",
        file="/home/flux.cu",
        line=57,
        message="`w` is in [bold]local[/] memory",
        excerpt=Excerpt(text=text, start=start, end=start + len(word), label="here"),
        context=("a fact",),
        help="do this",
        remedies=(Remedy("do this", outcome), Remedy("do that")),
    )


def test_the_layout(capsys):
    print_findings([finding("sum += w[k] * f;", "w[k]")])
    assert capsys.readouterr().out.splitlines() == [
        "",
        "indexed-array: `w` is in [bold]local[/] memory",
        "  flux.cu:57 |  sum += w[k] * f;",
        "             |         ^^^^ here",
        "  a fact",
        "  help: do this",
        "        compiled, not timed: 30 registers, spills 8/12 B st/ld, no stack, 1 block (12%)",
        "    or: do that",
    ]


@pytest.mark.parametrize("before", [0, 50, 90, 100, 300])
@pytest.mark.parametrize("after", [0, 10, 300])
def test_the_caret_stays_under_its_word_in_a_long_line(capsys, before, after):
    print_findings([finding("a" * before + "w[k]" + "b" * after, "w[k]")])
    text, carets = capsys.readouterr().out.splitlines()[2:4]
    assert len(text) <= 120
    assert text[carets.index("^") : carets.rindex("^") + 1] == "w[k]"


def test_a_clean_result_is_one_line(capsys):
    print_findings([])
    assert capsys.readouterr().out == "\nno findings\n"
