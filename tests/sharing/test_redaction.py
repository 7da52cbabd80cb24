import json
import re

import pytest

import npulens as nl
from npulens.sharing.private_text import Scrubber, names_in
from tests.corpus import ALEXNET, needs_corpus
from tests.sharing.pages import all_bytes
from tests.traces import load_text, span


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
        ("10.170.22.98%enp67s0f5_60000_0", "[address]%enp67s0f5_60000_0"),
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
