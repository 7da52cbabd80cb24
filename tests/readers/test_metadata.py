import json

import npulens as nl
from tests.corpus import CORPUS, needs_corpus
from tests.readers.captures import capture_events, database_tables, ns, write_database, write_json

METADATA = {
    "ENV_VARIABLES": {"ASCEND_LAUNCH_BLOCKING": "1", "HCCL_ALGO": ""},
    "distributed_args": {"world_size": 4, "sequence_parallel": False},
    "parallel_group_info": {"group_name_19": {"group_name": "pp", "global_ranks": [0, 2]}},
}


def folder_with(tmp_path, metadata):
    write_json(tmp_path / "ASCEND_PROFILER_OUTPUT/trace_view.json", capture_events())
    write_json(tmp_path / "profiler_metadata.json", metadata)
    return nl.load(tmp_path)


def test_both_exports_say_how_the_job_was_launched(tmp_path):
    rows = [{"name": name, "value": json.dumps(value)} for name, value in METADATA.items()]
    rows.append({"name": "SCHEMA_VERSION", "value": "1.0.0"})
    database = write_database(tmp_path / "msprof_1.db", database_tables() | {"META_DATA": rows})
    for profile in (nl.load(database), folder_with(tmp_path / "run_ascend_pt", METADATA)):
        assert profile.capture.environment == METADATA["ENV_VARIABLES"]
        assert profile.capture.parallel_sizes == {"world_size": 4}
        assert profile.capture.group_names == {"group_name_19": "pp", "3985310405473756128": "pp"}


def test_damaged_metadata_costs_a_warning(tmp_path):
    profile = folder_with(tmp_path, {"ENV_VARIABLES": 3})
    assert profile.capture.environment == {}
    assert "profiler_metadata.json cannot be read" in profile.warnings[0]


def test_a_database_lists_garbage_collections(tmp_path):
    pause = {"startNs": ns(20), "endNs": ns(25), "globalTid": 9 << 32 | 9}
    path = write_database(tmp_path / "msprof_1.db", database_tables() | {"GC_RECORD": [pause]})
    assert nl.load(path).slices.filter(category="GC")["dur_ns"].to_list() == [5000]


@needs_corpus
def test_every_group_of_a_real_job_gets_its_name():
    profile = nl.load(CORPUS / "profiles/msinsight/qwen3_job/rank_0_ascend_pt")
    names = {profile.capture.group_names[group] for group in profile.collectives["group"]}
    assert names == {"default_group", "dp_cp", "embd", "mp", "pp"}
