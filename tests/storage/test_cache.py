import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from regwise.storage import cache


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


def test_the_entries_read_longest_ago_go_when_it_is_full(folder, monkeypatch):
    monkeypatch.setattr(cache, "SIZE_LIMIT_BYTES", 2500)
    for age, key in enumerate(["recent", "old"], start=1):
        cache.store("kind", key, bytes(1000))
        os.utime(folder / "kind" / f"{key}.entry", (1000 - age, 1000))
    (folder / "kind" / "not ours").write_bytes(bytes(5000))
    cache.store("kind", "00new", bytes(1000))
    assert {path.stem for path in folder.glob("kind/*")} == {"00new", "recent", "not ours"}
