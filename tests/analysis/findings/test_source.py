import pytest

from regwise.analysis.findings.source import Edit, Source, Span, apply_edits


@pytest.fixture
def read(tmp_path):
    def source(content):
        (tmp_path / "k.cu").write_bytes(content)
        return Source(str(tmp_path / "k.cu"))

    return source


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        ("void f() { float t[4]; USE }", "own"),
        ("void f() { int a = g(1, 2), t[4]; USE }", "own"),
        ("void f() { Array<float, 4> t; USE }", "own"),
        ("void f(int n, Tile t) { USE }", "own"),
        ("void f() { float t[4]; x = y[n * t]; g(a * t); return t; USE }", "own"),
        ("void f(float t[4]) { USE }", "indirect"),
        ("void f() { float *const t = p; USE }", "indirect"),
        ("void f() { float t[4]; auto g = [&](float *t) { USE }; }", "indirect"),
        ("void f() { __shared__ float t[4]; USE }", "lasting"),
        ("struct S { float t[4]; void f() { USE } };", "lasting"),
        ("void f() { const t x = 1; USE }", None),
        ("void f() { { float t[4]; } USE }", None),
        ("void f() { for (int t = 0;;) {} USE }", None),
        ("void g(float t); void f() { /* float t[4]; */ USE }", None),
    ],
)
def test_what_a_name_is_declared_as(read, code, kind):
    source = read(code.replace("USE", "t[i] = 0;").encode())
    found = source.declaration("t", code.index("USE"))
    described = found and (
        "indirect" if found.is_indirect else "own" if found.is_automatic else "lasting"
    )
    assert described == kind


def test_a_statement_runs_on_and_its_subscripts_are_whole(read):
    source = read(b"{\n\tx = s.a[i][j + b[0]].y +  // c[k]\n  p->d[k];\n z[0]; }")
    found = [text.words for _, text in source.statement(2).subscripts()]
    assert found == ["s.a[i][j + b[0]]", "b[0]", "p->d[k]"]


def test_an_excerpt_is_tidy_and_an_edit_keeps_what_is_not_utf8(read):
    content = b"\xef\xbb\xbf\t/* \xe9 */  volatile   int i;\r\nnext\r\n"
    source = read(content)
    word = Span(source, 0, len(source.text)).word("volatile")
    excerpt = word.excerpt(None)
    assert excerpt.text == "/* \N{REPLACEMENT CHARACTER} */ volatile int i;"
    assert excerpt.text[excerpt.start : excerpt.end] == "volatile"
    assert [*apply_edits([Edit(word, "")]).values()] == [b"\t/* \xe9 */     int i;\nnext\n"]
