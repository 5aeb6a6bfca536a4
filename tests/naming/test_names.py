"""With a debug twin."""

import pytest

from regwise.naming.twin import compiling


@pytest.mark.parametrize(
    ("tag", "text"),
    [
        (11, "a"),
        (12, "größe"),  # second on its line
        (13, "s.vel.x"),  # fused in the real build only
        (14, "s.vel.y"),  # returned by a template, which calls it `r`
        (15, "acc[0]"),
        (17, "acc[2]"),
        (18, "rare"),  # in a branch that no made-up input takes
        (19, "captured"),
        (21, "expanded"),
        (22, "s.vel.z"),  # through a reference
        (23, "kept"),  # in a function that is not inlined
    ],
)
def test_names_a_value_as_written_behind_a_guard(named, tag, text):
    name = named("forms").tagged(tag)
    assert (name.text, name.kind, name.certain) == (text, "variable", True)


def test_an_argument_is_its_expression_and_not_the_callees_parameter(named):
    name = named("forms").tagged(24)
    assert (name.text, name.kind, name.certain) == ("a + 24.0f", "expression", False)


def test_a_maximum_that_equals_its_operand_does_not_take_the_operands_name(named):
    (name,) = named("forms").where(lambda instruction, _: instruction.opcode == "max")
    assert (name.text, name.kind) == ("fmaxf(a, -25.0f)", "expression")


def test_an_accumulators_first_zero_has_its_name(named):
    zeros = named("forms").where(lambda i, _: i.opcode == "mov")
    assert {"acc[0]", "acc[1]", "acc[2]", "step"} <= {name.text for name in zeros if name}


def test_like_values_share_a_group(named):
    forms = named("forms")
    assert forms.tagged(15).group == forms.tagged(17).group == "`acc[…]`"
    addresses = forms.where(lambda i, r: i.opcode in ("add", "mad") and r.type.endswith("64"))
    assert any(name.group == "address of `out[INDEX(…)]`" for name in addresses)


@pytest.mark.parametrize(
    ("name", "space", "size"),
    [
        ("i", "register", 4),
        ("acc[1]", "register", 4),
        ("options.scale.y", "register", 4),
        ("options.scale.z", "parameter", 4),
        ("tile", "shared", 128),
        ("weights", "constant", 16),
        ("folded", "none", 4),
        ("fused", "none", 4),
    ],
)
def test_says_what_became_of_each_variable(named, name, space, size):
    variable = named("forms").variable(name)
    assert (variable.space, variable.size_bytes, variable.certain) == (space, size, True)
    assert bool(variable.definitions) == (space == "register")


def test_tells_arrays_of_one_size_apart_in_a_depot_laid_out_otherwise(named):
    arrays = named("arrays")
    local = {v.name: v for v in arrays.names.depot_variables("arrays")}
    assert {name: (v.size_bytes, v.certain) for name, v in local.items()} == dict.fromkeys(
        ("first", "second", "points"), (96, True)
    )
    # Each is read on a line of its own, which is an independent witness.
    guessed = named("arrays", twin=False).names.depot_variables("arrays")
    assert {v.name: v.depot for v in guessed} == {name: v.depot for name, v in local.items()}


def test_a_parameter_that_the_optimiser_changed_does_not_take_the_sources_name(named):
    loaded = named("callees").where(lambda i, _: i.opcode == "ld" and "param" in i.modifiers)
    names = {name.text: name.certain for name in loaded if name}
    assert names.keys().isdisjoint({"unused", "cell", "pair"})
    assert all(names[kept] for kept in ("gain", "rate", "row", "count"))


def test_gets_past_a_loop_too_long_to_run_and_claims_nothing_that_it_did_not_see(named):
    endless = named("endless")
    assert (endless.tagged(31).text, endless.tagged(32).text) == ("state", "after")
    assert endless.tagged(32).certain
    assert endless.variable("product").space is None


def test_a_twin_that_does_not_compile_leaves_guesses_and_a_note(named):
    forms = named("forms", twin_flags=("-Dacc=1",))
    (note,) = forms.names.notes
    assert "guesses" in note
    assert "error" in note
    assert (forms.tagged(23).text, forms.tagged(23).certain) == ("kept", False)


def test_a_slow_twin_is_stopped(named, monkeypatch, kernels, from_ptx):
    monkeypatch.setattr(compiling, "GRACE_SECONDS", 0)
    source = kernels / "variables.cu"
    slow = compiling.start_twin(source, ["-DNOT_CACHED"], "sm_90")
    names = from_ptx("tiles", (kernels / "tiles.ptx").read_text(), source, slow).names
    assert "not compiled in" in names.notes[0]


def test_in_a_crowd_of_equal_values_each_is_named_by_its_own_line(named, monkeypatch):
    """Here every value is a crowd's, as the counters of hundreds of loops would be."""
    alone = named("forms")
    monkeypatch.setattr("regwise.naming.twin.candidates._CROWD", 1)
    monkeypatch.setattr("regwise.naming.twin.candidates._CROWD_GIVEN", 0)
    monkeypatch.setattr("regwise.naming.evidence.cached", lambda kind, key, make: make())
    crowded = named.__wrapped__("forms")
    assert [crowded.tagged(tag) for tag in (11, 13, 14)] == [alone.tagged(t) for t in (11, 13, 14)]
    assert crowded.tagged(11).certain
