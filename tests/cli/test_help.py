from regwise.analysis.findings.table import RULES
from regwise.render.help import read_texts


def test_without_a_code_it_lists_them_all(regwise_here):
    result = regwise_here("help")
    listed = [line.split()[0] for line in result.stdout.partition("\n\n")[0].splitlines()]
    assert (result.returncode, listed) == (0, sorted(RULES))


def test_a_code_gives_its_text(regwise_here):
    result = regwise_here("help", "indexed-array")
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout == f"indexed-array: {read_texts()['indexed-array']}"


def test_an_unknown_code_gives_the_close_ones(regwise_here):
    for asked, words in [("Spills", "did you mean spill?"), ("../x", "`regwise help` lists")]:
        result = regwise_here("help", asked)
        assert (result.returncode, result.stdout) == (2, "")
        assert words in result.stderr
