from regwise.storage.memo import lines_of


def test_a_file_is_read_again_only_when_it_has_changed(tmp_path):
    path = tmp_path / "k.cu"
    path.write_text("one\ntwo\n")
    assert lines_of(path) is lines_of(path)
    assert lines_of(path) == ("one", "two")
    path.write_text("three\n")
    assert lines_of(path) == ("three",)
