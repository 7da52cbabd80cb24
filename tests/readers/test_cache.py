import errno
import os
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import pytest

import npulens as nl
from npulens.readers import cache
from tests.readers.captures import TABLE, assert_same_tables, write_json
from tests.traces import span


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NPULENS_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def interrupt(*_):
    raise KeyboardInterrupt


def test_the_second_load_parses_nothing_and_is_the_same(output, folder, monkeypatch):
    (output / "communication.json").write_text("damaged")
    first = nl.load(output)
    monkeypatch.setattr(import_module("npulens.readers.load"), "read_capture", None)
    second = nl.load(output)
    assert_same_tables(second, first)
    assert (second.capture, len(second.warnings)) == (first.capture, 1)


def test_a_changed_side_file_is_read_again_even_with_its_old_size_and_date(output, folder):
    table = output / "kernel_details.csv"
    before = table.stat()
    nl.load(output)
    table.write_text(TABLE.replace("0.25", "0.75"), newline="")
    os.utime(table, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert nl.load(output).kernels["aiv_vec_ratio"].item() == 0.75


@pytest.mark.parametrize(
    "damage", [lambda data: data[:999], lambda data: data.replace(b"Mul", b"Div")]
)
def test_a_damaged_entry_is_rebuilt(capture, folder, damage):
    first = nl.load(capture)
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert cache.fetch(entry) is None
    assert_same_tables(nl.load(capture), first)
    assert cache.fetch(entry) is not None


def test_loads_at_once_agree_and_leave_one_entry(capture, folder):
    with ThreadPoolExecutor() as pool:
        profiles = list(pool.map(nl.load, [capture] * 4))
    for profile in profiles:
        assert_same_tables(profile, nl.load(capture))
    assert len(list(folder.iterdir())) == 1


def test_an_interrupt_leaves_nothing_behind(capture, folder, monkeypatch):
    monkeypatch.setattr(cache, "_parquet", interrupt)
    with pytest.raises(KeyboardInterrupt):
        nl.load(capture)
    assert list(folder.iterdir()) == []


def test_a_full_disk_costs_only_the_cache(capture, folder, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(cache, "_parquet", fail)
    with pytest.warns(UserWarning, match="disk of the cache .* is full"):
        assert nl.load(capture).kernels.height == 1
    assert list(folder.iterdir()) == []


def test_the_entry_opened_longest_ago_makes_room(tmp_path, folder, monkeypatch):
    traces = {name: write_json(tmp_path / f"{name}.json", [span(name, 0, 1)]) for name in "abc"}
    for name in "aba":
        nl.load(traces[name])
    room = sum(entry.stat().st_size for entry in folder.iterdir())
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", room + 100)
    nl.load(traces["c"])
    assert {cache.fetch(entry).capture.name for entry in folder.iterdir()} == {"a.json", "c.json"}


def test_the_cache_can_be_skipped_moved_unwritable_and_cleared(capture, folder):
    nl.load(capture, cache=False)
    assert not folder.exists()
    assert nl.load(capture, cache=capture / "profiler_info_3.json/cache").warnings == []
    nl.load(capture, cache=folder)
    (folder / "notes.txt").touch()
    assert len(list(folder.iterdir())) == 2
    nl.clear_cache()
    assert [path.name for path in folder.iterdir()] == ["notes.txt"]
