import json
import re

import pytest

import npulens as nl
from npulens.sharing.private_names import names_in
from npulens.sharing.private_text import Scrubber
from tests.corpus import ALEXNET, needs_corpus
from tests.sharing.pages import all_bytes, unpack
from tests.traces import load_events, load_text, span


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/home/alice/model/net.py(12): forward", "net.py(12): forward"),
        ("/data/bob's run (2)/net.py(12): f;/a/b.py(3): g", "net.py(12): f;b.py(3): g"),
        ("alice/model/net.py:12", "net.py:12"),
        ("../up/net.py(1): f", "net.py(1): f"),
        (r"C:\Users\Al Ice\net.py(1): f", "net.py(1): f"),
        ("/home/张三/模型/net.py(1): f", "net.py(1): f"),
        ("Cannot read /mnt/my runs/a/trace.json, skipped", "Cannot read trace.json, skipped"),
        ("saved in /data/bob and /disk/bob/out", "saved in [folder] and out"),
        (
            "[/data/bob] |/srv/bob| &quot;/mnt/bob&quot;",
            "[[folder]] |[folder]| &quot;[folder]&quot;",
        ),
        (r"D:\work\bob or ~/bob or /data/my runs/bob/", "[folder] or [folder] or [folder]"),
        ("加载/data/bob/net.py 和/data/bob", "加载net.py 和[folder]"),
        ("at /disk/lr=1,bs(2)/bob/net.py", "at net.py"),
        (r"'a.py(1): f;\r\n/data/bob/b.py(2): g'", r"'a.py(1): f;\r\nb.py(2): g'"),
        ("\x1b[32m/home/bob/a.py\x1b[1;31mbob", "\x1b[32ma.py\x1b[1;31m[name]"),
        ("bob@box-3:~$ ping box-3", "[name]@[name]:~$ ping [name]"),
        ('{"hostName": "box-3"} USER=bob', '{"hostName": "[name]"} USER=[name]'),
        ("/home/alice/x.py ran as alice_2, not malice", "x.py ran as [name]_2, not malice"),
        ("node-7_4242_20240101120000123_ascend_pt", "[name]_4242_20240101120000123_ascend_pt"),
        ("10.170.22.98%enp67s0f5_60000_0", "[address]_60000_0"),
        (
            "on fe80::1a2b:3c4d:5e6f:7a8b, CANN 8.3.0.1, 8.92.0.1",
            "on [address], CANN 8.3.0.1, [address]",
        ),
        ("see runs/lihua_exp/ and lihua/exp/.", "see [folder] and [folder]."),
        ('nl.explore("data/wangwei")', 'nl.explore("[folder]")'),
        ("--output-dir lihua/a save_path=lihua/b", "--output-dir [folder] save_path=[folder]"),
        ('load("./runs/lihua_exp"), ../lihua, ./a.py', 'load("[folder]"), [folder], a.py'),
        ("in /public/lihua or /sfs_turbo/lihua", "in [folder] or [folder]"),
        ("保存到runs/lihua", "保存到[folder]"),
        ("USER=alicew 加载alicew的权重", "USER=[name] 加载[name]的权重"),
        ("USER=bob 加载BOB的权重, bob2, Bobbin", "USER=[name] 加载[name]的权重, [name]2, Bobbin"),
        ("USER=lihua loadLihuaNet, lihu…", "USER=[name] load[name]Net, [name]…"),
        ("USER=wang_wei WangWei wangweitest", "USER=[name] [name] [name]test"),
        ("USER=max aten::max ReduceMax", "USER=[name] aten::max ReduceMax"),
        (
            "tcp://box-3.lab.corp.com:80 on BOX-3, not box-30",
            "tcp://[name]:80 on [name], not box-30",
        ),
        ("HOSTNAME=box-3 box-3.lab.corp.com", "HOSTNAME=[name] [name]"),
        ("问lihua@corp.com", "问[name]@[name]"),
    ],
)
def test_private_text_is_removed(text, expected):
    assert Scrubber(names_in(text))(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Default/network/Conv2D-op1",
        "GB/s, or a / b",
        "<td>1</td></tr>",
        "https://example.org/docs/page.html",
        '<img src="data:image/jpeg;base64,/9j/4AA+/Q/x">',
        r'print("\n\t")',
        "CANN 8.0.RC1",
        "The CANN version is 8.3.0.1, 版本为8.3.0.2",
        "1./x, 2. / y, a.../b",
        "CANN 8.3.0.1, driver: 24.1.0.3, torch_npu==2.1.0.10, 300.1.2.3",
        "forward/backward, 3 tokens/s, a/b/(c), x@self.weight, result/1e6",
        "![plot](results/step.png)",
        "aten::add at 12:30:45:10",
        "x/np.log(2)",
        "AscendCL@aclnnAdd",
        "~5/s, or ~1/3",
    ],
)
def test_other_text_stays(text):
    assert Scrubber(["root"])(text) == text


def test_names_learnt_in_one_place_are_removed_from_all(tmp_path):
    stack = {"Call stack": "/home/alice/net.py(3): forward"}
    events = [span("alice on box9", 0, 5, hostname="rack3", **stack), span("at rack3", 9, 1)]
    explorer = nl.explore(load_text(json.dumps(events), "box9_12.1700000000.pt.trace.json"))
    private = rb"alice|box9|rack3"
    assert len(set(re.findall(private, all_bytes(explorer.save(tmp_path / "plain.html"))))) == 3
    redacted = all_bytes(explorer.save(tmp_path / "redacted.html", redact=True))
    assert re.findall(private, redacted) == []
    assert b"net.py(3): forward" in redacted


@needs_corpus
def test_no_directory_of_a_real_profile_is_embedded(tmp_path):
    explorer = nl.explore(ALEXNET)
    directory = rb"/home/|site-packages|\w/\w+\.py"
    assert re.search(directory, all_bytes(explorer.save(tmp_path / "plain.html")))
    redacted = all_bytes(explorer.save(tmp_path / "redacted.html", redact=True))
    assert re.findall(directory, redacted) == []
    assert b"alexnet.py:51" in redacted


def test_an_op_named_like_a_path_keeps_its_name(tmp_path):
    builder = nl.GraphBuilder()
    builder.add("/model/layers.0/Add", "Add", attrs={"file": "output/lihua"})
    builder.add("output/kernel", "Const", attrs={"note": "feeds 'output/kernel:0'"})
    page = all_bytes(nl.GraphView(builder.build()).save(tmp_path / "a.html", redact=True))
    assert b"/model/layers.0/Add" in page
    assert b"feeds 'output/kernel:0'" in page
    assert b"lihua" not in page


def test_a_version_stays_where_nothing_beside_it_says_so(tmp_path):
    events = [span("aten::add", 0, 5, cann_version="8.3.0.1", peer="8.3.0.2")]
    page = all_bytes(nl.explore(load_events(events)).save(tmp_path / "a.html", redact=True))
    assert set(re.findall(rb"8\.3\.0\.\d", page)) == {b"8.3.0.1"}


def test_a_run_with_an_ordinary_name_loses_its_title_and_the_word_stays_elsewhere(tmp_path):
    profile = load_text(json.dumps([span("wait for the mark", 0, 5)]), "mark")
    path = nl.explore(profile).save(tmp_path / "a.html", redact=True)
    assert unpack(path, "summary")["capture"]["name"] == "[run]"
    assert b"<title>[run]</title>" in all_bytes(path)
    assert b"wait for the mark" in all_bytes(path)


def test_the_saver_reads_the_names_that_went_and_the_reader_only_their_number(tmp_path, capsys):
    events = [span("Nightjar at 10.0.0.7", 0, 5, **{"Call stack": "/home/alice/net.py(3): f"})]
    explorer = nl.explore(load_text(json.dumps(events), "lihua.json"))
    explorer._selected = {"kind": "slice", "id": 0}
    path = explorer.save(tmp_path / "a.html", redact=["nightjar", "Kestrel"])
    assert capsys.readouterr().out == (
        "Removed 3 names (alice, lihua.json, nightjar), 1 folder and 1 network address. "
        "Not found: Kestrel.\n"
    )
    assert b"Removed 3 names, 1 folder and 1 network address.<" in all_bytes(path)
    path = explorer.save(tmp_path / "a.html", redact="slice")
    assert unpack(path, "traits")["_selected"]["kind"] == "slice", "the page's code needs it"


@pytest.mark.parametrize("words", [[""], [3], "  "])
def test_what_is_no_word_is_refused(words, tmp_path):
    with pytest.raises(nl.InputError, match="no word"):
        nl.ReduceExplainer([4], 0, "fp16").save(tmp_path / "a.html", redact=words)
