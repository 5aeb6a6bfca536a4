"""The pages in headless Chromium, opened as files, and used as a person would use them."""

import json
import re
from pathlib import Path

import pytest
from msgspec.structs import replace

import regwise
from regwise.analysis.explain import study
from regwise.build.variants import Builder
from regwise.cli.diff import diff
from regwise.cli.tune import tune
from regwise.listing.atlas import make_atlas
from regwise.model.passes import Divide, Park
from regwise.model.plan import Plan
from regwise.model.verdict import Build, Speedup, Trial, Tuning, Verdict
from regwise.ptx.parser import parse
from regwise.render.html.explain import write_atlas

MARKUP = '</script><img src=x onerror="breached=1">'
PANES = ("source", "ptx", "machine")
SCRIPTS = Path(__file__).with_name("scripts")
CONTRASTS, LOOKS = ((SCRIPTS / name).read_text() for name in ("contrasts.js", "looks.js"))


@pytest.fixture(scope="module")
def explained(atlas, tmp_path_factory):
    path = tmp_path_factory.mktemp("pages") / "explain.html"
    write_atlas(atlas, path)
    return path


def shown(page, selector):
    return page.locator(f".kernel:not([hidden]) {selector}")


def pane(page, name, selector=""):
    return shown(page, f"[data-pane={name}] {selector}")


def status(page):
    return shown(page, ".status").inner_text()


def lit_count(page, name):
    return int(pane(page, name, "output").inner_text().removesuffix(" lit") or 0)


def column(page, number, table=0):
    rows = page.locator(".sortable").nth(table).locator("tbody tr:not([hidden])")
    return rows.locator(f"> :nth-child({number})").all_inner_texts()


def open_kernel(page, name):
    page.get_by_role("link", name=name).click()
    page.wait_for_selector(f"[data-ready]:not([hidden]) .name:has-text('{name}')")


def line_of(source, words):
    return next(n for n, line in enumerate(source.read_text().split("\n"), 1) if words in line)


def test_paths_names_and_source_stay_text(visit, explained, source):
    page = visit(explained)
    assert page.title() == f"{source.name} · regwise explain"
    assert "crowded<float>" in shown(page, ".name").inner_text()
    assert pane(page, "source", ".where").inner_text() == source.name
    assert '<img src=x onerror="breached=1">' in pane(page, "source", ".list").inner_text()
    shown(page, "summary").first.click()
    assert "onerror" in shown(page, ".finding pre").first.inner_text()
    open_kernel(page, "roomy")
    assert "// </script></style><b>&amp;" in pane(page, "source", ".list").inner_text()


def test_the_policy_stops_a_script_that_is_not_the_pages_own(tab, explained, tmp_path):
    tampered = tmp_path / "tampered.html"
    tampered.write_text(explained.read_text().replace("<main>", "<main><script>ran = 1</script>"))
    tab.goto(tampered.as_uri())
    tab.wait_for_selector("[data-ready]")
    assert not tab.evaluate("'ran' in window")


def test_the_chart_agrees_with_the_report_on_either_axis(visit, explained, atlas):
    page, kernel = visit(explained), atlas.report.kernels[0]
    for axis in ("source", "machine"):
        shown(page, f"[data-axis={axis}]").click()
        assert shown(page, ".plot .cursor").text_content() == f"peak {kernel.registers.live}"
        counts = [int(count) for count in shown(page, ".readout .number").all_inner_texts()]
        assert sorted(counts) == sorted(holder.registers for holder in kernel.holders)
        # The stack's height, in the units that the line of the occupancy step gives.
        bands = shown(page, ".plot .band:not([d=''])")
        tops = bands.evaluate_all("bands => bands.map(band => band.getBBox().y)")
        floor = float(shown(page, ".plot .grid").first.get_attribute("y1"))
        step = shown(page, ".plot .step").last
        assert step.get_attribute("data-registers") == str(kernel.occupancy.register_ceiling)
        unit = (floor - float(step.get_attribute("y1"))) / kernel.occupancy.register_ceiling
        assert round((floor - min(tops)) / unit) == kernel.registers.live
        assert (
            shown(page, ".lifetimes .row:has-text('state[0..39]') .spilled").bounding_box()["width"]
            > 50
        )


def test_a_click_on_a_variable_lights_it_everywhere(visit, explained):
    page = visit(explained)
    pane(page, "source", ".token:text-is('state')").first.click()
    assert status(page).startswith("state[0..39]")
    assert "is spilled" in status(page)
    assert "state[0..39]" in shown(page, ".lifetimes .row.lit").inner_text()
    assert shown(page, ".band.chosen").text_content() == "state[0..39]"
    assert set(pane(page, "source", ".token.lit").all_inner_texts()) == {"state"}
    assert all(word.startswith("%f") for word in pane(page, "ptx", ".token.lit").all_inner_texts())
    assert all(pane(page, name, ".row.lit .token.lit").count() for name in PANES)
    page.keyboard.press("Escape")
    assert shown(page, ".row.lit, .token.lit, .band.chosen").count() == 0


def test_a_click_on_a_register_follows_its_value(visit, explained):
    page = visit(explained)
    open_kernel(page, "roomy")
    pane(page, "source", ".token:text-is('other')").first.click()
    load = pane(page, "machine", ".row.lit:has-text('LDG') .token.lit")
    register = load.inner_text()
    load.click()
    said = re.fullmatch(rf"{register} holds other here, which is (%\w+) in the PTX", status(page))
    assert set(pane(page, "ptx", ".token.lit").all_inner_texts()) == {said[1]}
    assert "ld.global" in pane(page, "ptx", ".row.active").inner_text()
    lit = lit_count(page, "machine")
    pane(page, "ptx", ".token.lit").first.click()
    assert (status(page), lit_count(page, "machine")) == (f"{said[1]} holds other here", lit)


def test_a_finding_leads_to_its_line_and_that_lights_what_show_lists(
    visit, explained, atlas, source
):
    page, finding = visit(explained), atlas.report.kernels[0].findings[0]
    shown(page, "[data-finding='0']").press("Enter")
    assert pane(page, "source", ".row.active.lit .gutter").inner_text() == str(finding.line)
    assert pane(page, "source", ".list:focus").count() == 1
    (listed,) = regwise.show(source, line=finding.line, arch="sm_90").kernels
    rows = [row for f in listed.functions for passage in f.passages for row in passage.rows]
    assert lit_count(page, "machine") == sum(len(row.machine) for row in rows) > 0
    assert lit_count(page, "ptx") == len({row.ptx.line for row in rows if row.ptx}) > 0


def test_the_keyboard_alone_reaches_and_links_every_view(visit, explained, atlas):
    page, code = visit(explained), atlas.maps[0]

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    def tab_to(selector):
        for _ in range(40):
            press("Tab")
            if page.evaluate("s => document.activeElement.matches(s)", selector):
                return
        pytest.fail(f"Tab never reaches {selector}")

    tab_to(".plot")
    press("Home", "ArrowRight")
    second = [site for site in code.sites if site.peak is not None][1]
    line = str(code.source[second.chain[-1]].line)
    assert pane(page, "source", ".row.lit .gutter").all_inner_texts() == [line]
    tab_to(".lifetimes")
    press("ArrowDown")
    assert status(page).startswith("state[0..39]")
    tab_to("[data-pane=ptx] .list")
    first = pane(page, "ptx", ".row.active").get_attribute("data-index")
    press("n")
    assert int(pane(page, "ptx", ".row.active.lit").get_attribute("data-index")) > int(first)
    press("p", "ArrowRight")
    assert re.match(r"%f\d+ holds state\[\d+\] here", status(page))
    tab_to("[data-pane=machine] .list")
    press("End")
    assert status(page).startswith(f"0x{code.machine[-1].offset:04x}")
    assert pane(page, "machine", ".row").count() < len(code.machine) / 4


def test_zooming_spreads_the_instructions_and_keeps_the_cursor_in_view(visit, explained):
    page = visit(explained)
    shown(page, "[data-axis=machine]").click()
    plot = shown(page, ".plot")
    plot.press("Home")
    narrow = shown(page, ".plot path.lit").bounding_box()["width"]
    for key in ("+", "+", "End"):
        plot.press(key)
    mark, box = shown(page, ".plot path.lit").bounding_box(), plot.bounding_box()
    assert mark["width"] == pytest.approx(4 * narrow, rel=0.2)
    assert box["x"] < mark["x"] < box["x"] + box["width"]


def test_the_table_of_kernels_sorts_and_searches(visit, explained, atlas):
    page = visit(explained)
    registers = sorted(kernel.registers.allocated for kernel in atlas.report.kernels)
    for expected in (registers[::-1], registers):
        page.get_by_role("button", name="registers").press("Enter")
        assert [int(count) for count in column(page, 3)] == expected
    page.get_by_label("Find a kernel").fill("<FLOAT>")
    assert column(page, 1) == ["crowded<float>"]
    page.get_by_label("Find a kernel").fill("")
    open_kernel(page, "empty")


def test_the_theme_follows_the_system_until_one_is_chosen_and_a_phone_fits(visit, explained):
    page = visit(explained, width=380, theme="dark")
    red = "parseInt(getComputedStyle(document.body).backgroundColor.slice(4))"
    assert page.evaluate(red) < 50
    page.get_by_role("button", name="Dark").click()
    assert page.evaluate(red) > 200
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_the_page_can_be_used_without_colour_vision(visit, explained, theme):
    page = visit(explained, theme=theme)
    pane(page, "source", ".token:text-is('state')").first.click()
    contrasts = dict(page.evaluate(CONTRASTS))
    assert len(contrasts) > 50
    assert not {text: ratio for text, ratio in contrasts.items() if ratio < 4.5}

    def looks(selector):
        (found, *_) = shown(page, selector).evaluate_all(LOOKS)
        return found

    for marked, plain in [
        (".code .row.lit", ".code .row:not(.lit)"),
        (".token.lit", "[data-pane=source] .token:not(.lit)"),
        (".band.chosen", ".band:not(.chosen)"),
        (".owner.chosen", ".owner:not(.chosen)"),
        ("[data-axis][aria-pressed=true]", "[data-axis][aria-pressed=false]"),
        (".legend .spilled", ".legend .band-0"),
        (".legend .spilled", ".legend .parked"),
    ]:
        assert looks(marked) != looks(plain), marked
    # A band is found by its name, never by matching its colour to a legend.
    named = shown(page, ".plot .band title").all_text_contents()
    assert len(set(named)) == shown(page, ".plot .band").count()
    assert all(shown(page, ".badge").all_inner_texts())


def test_parked_values_are_marked(visit, atlas, source, tmp_path):
    (kernel,) = (each.kernel for each in study(source, kernel="roomy", arch="sm_90"))
    variables = next(each for each in atlas.report.kernels if each.name == "roomy").variables
    registers = next(each.ptx for each in variables if each.name == "constructor")
    plan = Plan(max_threads=256, passes=(Park(pressure=64, shared_bytes=4096, park=registers),))
    cubin, path = tmp_path / "parked.cubin", tmp_path / "parked.html"
    cubin.write_bytes(Builder(parse(kernel.ptx), "roomy", kernel.recipe).build(plan).cubin)
    atlas = make_atlas(str(cubin), kernel="roomy")
    (code,) = atlas.maps
    moves = [n for n, row in enumerate(code.machine) if row.spill in ("park", "unpark")]
    (owner,) = (owner for owner in code.owners if owner.parked)
    assert owner.parked == ((moves[0], moves[-1] + 1, 1),)
    write_atlas(atlas, path)
    page = visit(path)
    page.get_by_label("Find a variable").fill(owner.label.strip("`"))
    shown(page, ".lifetimes .row:has(.parked)").click()
    assert "is parked" in status(page)


def test_a_cubin_without_lines_has_the_machine_code_alone(
    visit, atlas, source, nvcc, regwise_here, tmp_path
):
    cubin, path = tmp_path / "bare.cubin", tmp_path / "bare.html"
    nvcc("-cubin", "-arch=sm_90", source, "-o", cubin, arch=False)
    result = regwise_here("explain", cubin, "-k", "roomy", "--html", path, "--json")
    assert (result.returncode, result.stderr) == (0, f"wrote {path}\n")
    live = json.loads(result.stdout)["kernels"][0]["registers"]["live"]
    page = visit(path)
    assert shown(page, "[data-axis=source]").is_disabled()
    assert shown(page, ".missing").count() == 2
    pane(page, "machine", ".row.active .gutter").click()
    assert status(page).endswith(f"has {live} registers live")


@pytest.mark.parametrize(("page", "words"), [("k.cu", "end in .html"), ("no/k.html", "no folder")])
def test_a_bad_destination_is_refused_before_any_work(regwise_here, tmp_path, page, words):
    (tmp_path / "k.cu").write_text("precious")
    result = regwise_here("explain", "k.cu", "--html", page, cwd=tmp_path)
    assert (result.returncode, (tmp_path / "k.cu").read_text()) == (2, "precious")
    assert words in result.stderr


def test_diff_names_the_cause_and_quotes_its_line(visit, atlas, source, tmp_path):
    old, path = tmp_path / "old.cu", tmp_path / "diff.html"
    old.write_text(source.read_text().replace("WIDTH = 40", "WIDTH = 8").replace("empty", "gone"))
    diff(str(old), str(source), arch="sm_90", block=256, html=path)
    page = visit(path)
    assert column(page, 2) == ["worse", "added", "removed", "same"]
    assert column(page, 6)[0] == f"0 → {atlas.report.kernels[0].spills.store_bytes}"
    assert page.locator(".summary code").first.inner_text() == "state"
    quoted = page.locator(".item pre").first.inner_text()
    assert quoted.startswith(f"{source.name}:{line_of(source, 'onerror')}")
    assert quoted.endswith('<img src=x onerror="breached=1">')


@pytest.mark.parametrize("slowest", [0.5, 0.02])
def test_tune_plots_every_timed_variant(visit, tmp_path, monkeypatch, slowest):
    before = Build(
        registers=200, stack_bytes=0, shared_bytes=0, blocks=1, largest_block=256, microseconds=100
    )
    winner = Plan(max_registers=128)
    faster = Verdict(
        name="k",
        demangled=f"k{MARKUP}",
        share=0.75,
        result="faster",
        before=before,
        after=replace(before, registers=128, microseconds=80),
        plan=winner,
        speedup=Speedup(value=1.25, low=1.2, high=1.3, warm=1.25, cold=1.25, noise=0.01),
        verification="all memory matched",
        trials=(
            Trial(plan=winner, registers=128, speedup=1.3),
            Trial(plan=Plan(passes=(Divide(group=8),)), registers=210, speedup=1.1),
            Trial(plan=Plan(max_registers=64), registers=64, speedup=slowest),
            Trial(plan=Plan(max_registers=32), rejected=MARKUP),
        ),
    )
    skipped = Verdict(name="j", demangled="j", share=0.25, result="not tuned", reason=MARKUP)
    tuning = Tuning(
        recording="<b>",
        gpu=MARKUP,
        arch="sm_90",
        kernels=(faster, skipped),
        gpu_seconds=1,
        gpu_seconds_after=0.85,
        plan_file=MARKUP,
        notes=(MARKUP,),
    )
    monkeypatch.setattr("regwise.tuning.tune.tune", lambda *_, **__: tuning)  # it needs a GPU
    tune(["recording"], html=tmp_path / "tune.html")
    page = visit(tmp_path / "tune.html")
    assert column(page, 1) == [f"k{MARKUP}", "j"]
    assert column(page, 2, table=1) == ["default", "winner", "rewrite", "setting", "setting"]
    assert page.locator(".scatter .strong").all_text_contents() == [
        "default, 100 µs",
        "winner, 80.0 µs",
    ]
    kinds = ("setting", "winner", "default", "rewrite")
    boxes = {kind: page.locator(f".scatter .{kind}").bounding_box() for kind in kinds}
    assert tuple(sorted(kinds, key=lambda kind: boxes[kind]["x"])) == kinds
    from_top = sorted(kinds, key=lambda kind: boxes[kind]["y"] + boxes[kind]["height"] / 2)
    assert from_top == ["setting", "default", "rewrite", "winner"]
    shapes = {page.locator(f".scatter .{kind}").get_attribute("d") for kind in kinds}
    assert len(shapes) == len(kinds)
    page.locator(".scatter").press("ArrowRight")
    assert page.locator("tr[aria-current] th").inner_text() == "at most 128 registers"
    page.locator(".scatter .rewrite").click()
    assert (
        page.locator(".variants .status").inner_text()
        == "divide (rewrite): 210 registers, 90.9 µs, 1.10×"
    )
