import pytest

import npulens as nl
from tests.traces import load_events, ops

RULE = {"name": "squared_relu", "api": "my.relu2", "pattern": "relu (square | pow)"}
FILE = """
version = 1
groups.power = "aten::square | pow"

[[rule]]
name = "squared_relu"
api = "my.relu2"
pattern = "relu @power"
through = "@cast"
"""


@pytest.fixture(scope="module")
def profile():
    return load_events(ops("relu_ to square gelu relu pow"))


def test_rules_from_python_join_the_built_in_ones_or_replace_them_by_name(profile):
    assert nl.matches(profile, rules=RULE)["rule"].to_list() == ["gelu", "squared_relu"]
    assert nl.matches(profile, rules=[RULE | {"name": "gelu"}])["api"].to_list() == ["my.relu2"]


@pytest.mark.parametrize("pattern", ["after (relu) pow", "after(relu) pow [ !vector , same ]"])
def test_spaces_beside_brackets_change_nothing(profile, pattern):
    found = nl.matches(profile, rules=RULE | {"pattern": pattern})
    assert found.filter(rule="squared_relu")["slices"].to_list() == [[5]]


def test_insight_may_be_a_list_of_one_as_the_command_line_gives_it(profile):
    assert nl.matches(profile, rules=["insight"]).equals(nl.matches(profile, rules="insight"))
    with pytest.raises(nl.InputError, match="give it alone"):
        nl.matches(profile, rules=["insight", RULE])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_rules_from_a_file(profile, tmp_path, encoding):
    path = tmp_path / "规则.toml"
    path.write_text(FILE, encoding=encoding, newline="\r\n")
    assert nl.matches(profile, rules=path)["slices"].to_list() == [[0, 1, 2], [3], [4, 5]]


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"pattern": "relu (square"}, "expected '\\)', found the end"),
        ({"pattern": "relu, pow"}, "found ','"),
        ({"pattern": "relu? pow*"}, "every op in it is optional"),
        ({"pattern": "relu @nothing"}, "no group @nothing"),
        ({"pattern": "mul[big]"}, "'big' is not one of"),
        ({"pattern": "(" * 99 + "relu" + ")" * 99}, "nest more than"),
        ({"pattern": "relu " * 2000}, "longer than"),
        ({"pattern": "relu? " * 490 + "pow", "through": "to | gelu"}, "too many optional"),
        ({"patern": "relu"}, "unknown field `patern`"),
        ({"modules": "two"}, "modules"),
        ({"hidden": ""}, "hidden"),
    ],
)
def test_a_bad_rule_is_named_with_its_fault(profile, change, fault):
    with pytest.raises(nl.InputError, match=f"Rule 'squared_relu'.*{fault}"):
        nl.matches(profile, rules=RULE | change)


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (FILE.replace("version = 1", "version = 2"), "version 2"),
        (FILE.replace('"my.relu2"', "my.relu2"), "line 7"),
        (FILE.replace("aten::square", "@power"), "in terms of itself"),
        ("", "`rule`"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(profile, tmp_path, text, fault):
    path = tmp_path / "own.toml"
    path.write_text(text)
    with pytest.raises(nl.InputError, match=f"own.toml.*{fault}"):
        nl.matches(profile, rules=path)
