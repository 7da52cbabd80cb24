"""Plants private names in every kind of text and view, and searches the decoded page for them."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import npulens as nl
from npulens.sharing import saving
from npulens.sharing.private_names import names_in
from npulens.sharing.private_text import Scrubber
from tests.every_view import VIEWS, make_view
from tests.jobs import load_here, nccl
from tests.sharing.pages import all_bytes
from tests.traces import allocation, launch, ops, process, span

USER, HOST, WORD = "alicew", "gpubox-17", "夜莺"
JOB, CAPTURE, FOLDER = "wangwei", "zhaomin", "lihua"
PLANTED = re.compile(r"(?i)alicew|gpubox|corpnet|wangwei|zhaomin|lihua|夜莺|10\.7\.0\.9".encode())
TEXT = f"加载Alicew的权重 on GPUBOX-17 from runs/lihua_exp/ for {WORD}, {JOB} at 10.7.0.9"
STACK = f"/home/{USER}/{FOLDER}/net.py(3): forward"


def trace(rank):
    arguments = {"Call stack": STACK, "hostname": f"{HOST}.corpnet.com", "note": TEXT, TEXT: 1}
    events = [
        process(1, TEXT),
        {"ph": "M", "name": "thread_name", "pid": 1, "tid": 1, "args": {"name": TEXT}},
        span("ProfilerStep#1", 0, 1000, cat="user_annotation"),
        span(TEXT, 1, 200, cat="user_annotation", **arguments),
        span(f"nn.Module: {USER}Layer_0", 2, 150, cat="python_function"),
        span(STACK, 3, 140, cat="python_function"),
        *(op | {"args": arguments} for op in ops("pow mean add rsqrt mul gelu", start=10)),
        *launch(1, 11, 20, 50, name=f"gemm_{USER}"),
        allocation(12, 1, 512, 512),
        {"ph": "i", "name": TEXT, "pid": 1, "tid": 1, "ts": 30, "args": {TEXT: TEXT}},
        {"ph": "C", "name": TEXT, "pid": 1, "ts": 30, "args": {TEXT: 1}},
        span(f"{USER}::read", 210, 10 + 200 * rank),
        nccl(300 + 150 * rank, 500, group=f"10.7.0.9%{HOST}"),
    ]
    return {"distributedInfo": {"rank": rank}, "traceEvents": events}


@pytest.fixture(scope="module")
def subjects(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted") / JOB
    folder.mkdir()
    for rank in range(2):
        (folder / f"{CAPTURE}_{rank}.json").write_text(json.dumps(trace(rank)))
    (folder / f"{CAPTURE}_2.json").write_text("{broken")
    builder = nl.GraphBuilder(f"{USER}_net")
    attrs = {"hostname": HOST, "path": STACK, "user": USER, TEXT.replace(JOB, ""): f"{WORD} " * 99}
    builder.add(f"{USER}/sum", "ReduceSum", builder.add(f"x_{HOST}", "Data"), attrs=attrs)
    ranks = load_here(folder)
    return {"profile": ranks[0], "ranks": ranks, "graph": builder.build()}


@pytest.mark.parametrize("name", VIEWS)
def test_no_planted_name_is_in_a_redacted_page_or_in_its_file_name(name, subjects, tmp_path):
    view = make_view(name, **subjects)
    if view.has_trait("markers"):
        view.markers = {USER: 1, HOST: 2}
    if view.has_trait("stacked"):
        view.stacked = [0, 1]
    # Only a job's own view knows what its folder is called.
    words = [WORD] if isinstance(view, nl.ClusterView) else [WORD, JOB]
    pieces = list(saving.pieces(view, redact=words, max_mb=25))
    (tmp_path / "page.html").write_bytes(b"".join(piece["data"] for piece in pieces))
    page = all_bytes(tmp_path / "page.html") + pieces[0]["file_name"].encode()
    assert [page[max(m.start() - 40, 0) : m.end()] for m in PLANTED.finditer(page)] == []
    shows_no_user = isinstance(view, nl.ReduceExplainer | nl.JobComparison)
    assert USER in pieces[0]["removed"] or shows_no_user


_NAMES = st.from_regex(r"[qxz][a-z]{2,8}[qxz]([-_][a-z]{1,3})?[0-9]{0,2}", fullmatch=True)
_GIVEAWAYS = st.sampled_from(
    [
        "/home/{}/a.py(1): f",
        "C:\\Users\\{}\\a.py",
        "USER={}",
        "{{'hostname': '{}.lab.example.com'}}",
        "tcp://{}.cluster.local:29500",
        "{}_4242_20240101120000123_ascend_pt",
        "{}@example.com",
    ]
)
_BEFORE = ["", " ", "_", "加载", "(", "/", "\\n", "\\u8f7d", "%2F", "\x1b[32m", "&quot;", "="]
_AFTER = ["", " ", "_v2", "的权重", ")", "/", ".", "'s", "\x1b[0m", "-run", "<br>"]
_CASES = st.sampled_from([str.lower, str.upper, str.title])


@settings(max_examples=60)
@given(_NAMES, _GIVEAWAYS, st.sampled_from(_BEFORE), _CASES, st.sampled_from(_AFTER))
def test_a_name_given_away_once_goes_however_it_is_written(name, giveaway, before, case, after):
    scrub = Scrubber(names_in(giveaway.format(name)))
    assert name not in scrub(giveaway.format(name))
    assert name not in scrub(f"step 1 {before}{case(name)}{after} done").lower()
