import bz2
import gzip
import io
import json
import lzma
import pickle
import tarfile
import zipfile

import pytest

import npulens as nl
from npulens.ranks.job import is_job
from npulens.readers.formats import FORMATS, format_of
from tests.readers.captures import TABLE, assert_same_tables, write_json
from tests.traces import load_events, span

TRACE = json.dumps({"traceEvents": [span("op", 0, 1)]}).encode()
EXECUTION_TRACE = {
    "schema": "1.1.1-chakra.0.0.4",
    "pid": 7,
    "nodes": [{"id": 2, "name": "[pytorch|profiler|execution_trace|thread]", "ctrl_deps": 1}],
}


def zipped(member):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr(member, TRACE)
    return packed.getvalue()


def tarred():
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("trace_view.json"))
    return packed.getvalue()


REFUSED = [
    ("visualize_data.bin", b"{\0\0\0\0\0\0\0\2\0\0\0" + TRACE, "msprof op.*MindStudio Insight"),
    ("snapshot.pkl", pickle.dumps({"segments": []}, 0), "memory snapshot.*memory_viz"),
    ("snapshot", gzip.compress(pickle.dumps({"segments": []})), "memory snapshot"),
    ("et.json", json.dumps(EXECUTION_TRACE).encode(), "execution trace.*torch.profiler"),
    ("old.json.gz", gzip.compress(b'{"schema": "1.0.1", "nodes": [{}]}'), "execution trace"),
    ("run.pftrace", b"\n\x08", "Perfetto.*traceconv"),
    ("run.nsys-rep", b"NVIDIA", "Nsight"),
    ("host.xplane.pb", b"\n\x08", "XPlane"),
    ("model.onnx", b"\x08\x07", "load_graph"),
    ("kernel_details.csv", zipped("[Content_Types].xml"), "workbook.*CSV UTF-8"),
    ("trace.json", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ("trace.json", b"<!DOCTYPE html>", "web page"),
    ("run.zip", zipped("trace_view.json"), "zip archive.*Unpack"),
    ("run.tgz", tarred(), "tar archive.*Unpack"),
    ("run.7z", b"7z\xbc\xaf\x27\x1c", "7z archive"),
    ("run.rar", b"Rar!\x1a\x07", "RAR archive"),
    ("trace.json.bz2", bz2.compress(TRACE), "bzip2"),
    ("trace.json.xz", lzma.compress(TRACE), "xz"),
    ("trace.json.zst", b"\x28\xb5\x2f\xfd", "zstd"),
    ("trace.json.lz4", b"\x04\x22\x4d\x18", "lz4"),
    ("trace.json.gz", gzip.compress(gzip.compress(TRACE)), "gzipped twice"),
    ("trace.json", TRACE.decode().encode("utf-16"), "UTF-16"),
    ("kernel_details.csv", TABLE.encode("utf-16-le"), "UTF-16.*CSV UTF-8"),
    ("kernel_details.csv", TABLE.encode("utf-16-be"), "UTF-16"),
]


@pytest.mark.parametrize(("name", "content", "message"), REFUSED, ids=[row[2] for row in REFUSED])
def test_a_refusal_names_the_format_for_the_file_and_its_folder(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    for path in (tmp_path / name, tmp_path):
        with pytest.raises(nl.InputError, match=f"{name} is .*{message}"):
            nl.load(path)


def test_every_refused_format_has_an_example(tmp_path):
    found = set()
    for name, content, _ in REFUSED:
        (tmp_path / name).write_bytes(content)
        found.add(format_of(tmp_path / name))
    assert found == {each for each in FORMATS if each.read is None}


def test_a_pickle_is_never_run(tmp_path):
    class MakesAFile:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    (tmp_path / "snapshot.pickle").write_bytes(pickle.dumps(MakesAFile()))
    with pytest.raises(nl.InputError, match="never unpickles"):
        nl.load(tmp_path / "snapshot.pickle")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["rank0.pt.trace.json", "kineto.json"])
def test_other_tools_files_beside_a_trace_are_passed_over(tmp_path, name):
    # Of the same run, since an execution trace of another run gets a warning.
    write_json(tmp_path / name, {"traceEvents": [span("aten::neg", 0, 1, pid=7)]})
    nodes = [{"id": 2, "name": "aten::neg", "ctrl_deps": 1, "inputs": [], "outputs": []}]
    write_json(tmp_path / "execution_trace_rank0.json", EXECUTION_TRACE | {"nodes": nodes})
    write_json(tmp_path / "config.json", {"layers": 2})
    (tmp_path / "snapshot_0.pkl").write_bytes(pickle.dumps({}))
    profile = nl.load(tmp_path)
    assert (profile.capture.name, profile.warnings, is_job(tmp_path)) == (name, [], False)


def test_a_trace_that_mentions_nodes_is_no_execution_trace(tmp_path):
    content = {"schema": "mine", "traceEvents": [span("op", 0, 1, nodes=[{"ctrl_deps": 1}])]}
    assert nl.load(write_json(tmp_path / "trace.json", content)).slices.height == 1


def test_a_kernel_table_is_known_by_its_header(tmp_path):
    for name in ("table", "table.csv"):
        (tmp_path / name).write_text(TABLE)
    assert_same_tables(nl.load(tmp_path / "table"), nl.load(tmp_path / "table.csv"))


def test_a_trace_of_counters_is_told_what_it_lacks():
    with pytest.raises(nl.InputError, match=r"holds only counters.*Record it with") as refusal:
        load_events([{"ph": "C", "name": "HBM", "pid": 1, "ts": 1, "args": {"read": 2}}])
    assert "zip" not in str(refusal.value)
