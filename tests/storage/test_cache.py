import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from regwise.model.errors import RegwiseError
from regwise.storage import cache, cache_limit


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("REGWISE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_an_entry_is_made_once():
    assert cache.cached("kind", "key", lambda: b"") == b""
    assert cache.cached("kind", "key", lambda: b"again") == b""
    assert cache.cached("other", "key", lambda: b"other") == b"other"


@pytest.mark.parametrize("damage", [lambda _: b"", lambda b: b[:-1], lambda b: b[:-1] + b"!"])
def test_a_damaged_entry_is_remade(folder, damage):
    cache.store("kind", "key", b"first")
    (entry,) = folder.glob("kind/*")
    entry.write_bytes(damage(entry.read_bytes()))
    assert cache.cached("kind", "key", lambda: b"second") == b"second"
    assert cache.load("kind", "key") == b"second"


def test_a_cache_that_cannot_be_written_only_costs_time(folder):
    folder.write_text("a file where the folder should be")
    assert cache.cached("kind", "key", lambda: b"made") == b"made"


def test_racing_threads_all_get_the_whole_entry():
    content = os.urandom(1 << 20)
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(lambda _: cache.cached("kind", "key", lambda: content), range(32))
    assert set(results) == {content}


def test_keys_see_order_and_boundaries():
    parts = [("a", "b"), ("b", "a"), ("ab",), ("ab", ""), ("\udce9",), ("\udcea",)]
    assert len({cache.cache_key(*each) for each in parts}) == len(parts)


def test_an_entry_does_not_pass_for_another(folder):
    cache.store("kind", "one", b"first")
    (folder / "kind/one.entry").rename(folder / "kind/two.entry")
    assert cache.load("kind", "two") is None


def test_a_damaged_source_is_written_again():
    cache.keep_source("cell.py", "text").write_text("te")
    assert cache.keep_source("cell.py", "text").read_text() == "text"


def test_what_cannot_do_without_the_cache_says_how_to_move_it(folder):
    folder.write_text("a file where the folder should be")
    for need in (lambda: cache.keep_source("cell.py", "text"), cache.scratch_on_disk().__enter__):
        with pytest.raises(RegwiseError, match="set REGWISE_CACHE"):
            need()


def test_only_its_owner_can_enter_it(folder):
    cache.store("kind", "key", b"")
    assert folder.stat().st_mode & 0o077 == 0


def set_limit(monkeypatch, kib):
    monkeypatch.setenv("REGWISE_CACHE_LIMIT", str(kib / 2**20))


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def test_the_limit_holds_after_every_write_and_few_writes_count_the_files(folder, monkeypatch):
    set_limit(monkeypatch, 1000)
    counts, files = [], cache_limit._files
    monkeypatch.setattr(cache_limit, "_files", lambda where: counts.append(1) or files(where))
    for number in range(60):
        cache.store("kind", str(number), bytes(20_000))
        assert cache.keep_source("cell.py", f"{number:20000}").exists()
        assert size_of(folder) <= 1000 * 1024
    assert size_of(folder) > 700 * 1024
    assert len(counts) < 12


def test_what_was_used_longest_ago_goes_first_and_other_files_never(folder, monkeypatch):
    for age, key in enumerate(["recent", "old", "read again"]):
        cache.store("kind", key, bytes(30_000))
        os.utime(folder / "kind" / f"{key}.entry", (0, 1000 - age))
    assert cache.load("kind", "read again")
    (folder / "kind" / "not ours").write_bytes(bytes(200_000))
    set_limit(monkeypatch, 124)
    cache.store("kind", "new", bytes(30_000))
    cache.store("kind", "too large", bytes(200_000))
    names = {path.stem for path in folder.glob("kind/*")}
    assert names == {"new", "read again", "recent", "not ours"}


def test_the_limit_holds_without_the_ledger(folder, monkeypatch):
    cache.store("kind", "old", bytes(90_000))
    (folder / "blocks-used").unlink()
    set_limit(monkeypatch, 100)
    cache.store("kind", "new", bytes(30_000))
    assert size_of(folder) < 100 * 1024


@pytest.mark.parametrize("text", ["2GB", "-1", "nan", "inf"])
def test_a_limit_that_is_no_size_is_refused(monkeypatch, text):
    monkeypatch.setenv("REGWISE_CACHE_LIMIT", text)
    with pytest.raises(RegwiseError, match="number of GiB"):
        cache.store("kind", "key", b"")
