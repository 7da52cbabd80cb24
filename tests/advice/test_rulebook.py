import json
import warnings

import pytest

import npulens as nl
from npulens.advice.rules.op_names import is_aten
from npulens.advice.rules.rulebook import rulebook
from tests.traces import load_events, ops, span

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
        ({"limits": {"dtypes": ["half"]}}, "'half'.*dtypes"),
        ({"limits": {"cann": "eight"}}, "cann"),
        ({"limits": {"chips": ["910B"]}}, "'910B'.*chips"),
        ({"limits": {"checks": [{"rank": {"min": 3, "max": 2}}]}}, "min is above max"),
        ({"limits": {"checks": [{"shapes": "B+1 D"}]}}, "not a shape"),
        ({"limits": {"checks": [{"shapes": "T", "sizes": {"D": {"max": 1}}}]}}, "'D'"),
        ({"limits": {"checks": [{"of": "relu"}]}}, "needs a `reason`"),
        ({"case": [{"when": {"has": "@nothing"}}]}, "no group @nothing"),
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


@pytest.mark.parametrize(
    ("change", "report"),
    [
        ({"pattern": "relu (sqaure | pow)"}, "'sqaure'.*Did you mean 'square'"),
        ({"pattern": "relu (torch.square | pow)"}, "Did you mean 'square'"),
        ({"pattern": "relu (atn::square | pow)"}, "Did you mean 'aten::square'"),
        ({"through": "xqzzy"}, "'xqzzy'.*not in this profile"),
        ({"keeps": "ReLU"}, "Did you mean 'relu'"),
        ({"case": [{"when": {"has": "poww"}}]}, "Did you mean 'pow'"),
    ],
)
def test_a_misspelt_op_is_reported_and_the_rule_still_runs(profile, change, report):
    with pytest.warns(UserWarning, match=f"Rule 'squared_relu'.*{report}"):
        found = nl.matches(profile, rules=RULE | change)
    assert found.filter(rule="squared_relu")["slices"].to_list() == [[4, 5]]


@pytest.mark.parametrize("name", ["my::swish", "MySwish"])
def test_custom_ops_are_matched_and_like_absent_pytorch_ops_are_not_reported(name):
    events = [*ops("relu"), span(name, 10, 8), *ops("sigmoid", start=11)]
    rule = RULE | {"pattern": f"relu ({name} | hardswish_ | other::op)", "through": "@plumbing"}
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert nl.matches(load_events(events), rules=rule)["slices"].to_list() == [[0, 1]]


def test_the_built_in_rules_are_spelt_right():
    names = {name for rule in rulebook(None) for name in rule.op_names if "::" not in name}
    # The rules allow for these two spellings, which this PyTorch does not emit.
    assert {name for name in names if not is_aten(name)} == {"__invert__", "reduce_sum"}


def test_the_rules_are_listed_with_the_users_first():
    own = RULE | {"pattern": "relu my::square", "limits": {"dtypes": ["fp16"]}}
    listed = nl.rules(own)
    first = listed.row(0, named=True)
    assert (first["rule"], first["origin"]) == ("squared_relu", "dict")
    assert (first["patterns"], first["unknown_ops"]) == (["relu my::square"], ["my::square"])
    assert json.loads(first["limits"]) == {"dtypes": ["fp16"]}
    assert listed[1:].equals(nl.rules())
    group_norm = listed.filter(rule="group_norm_silu")
    assert group_norm["other_apis"].to_list() == [["torch_npu.npu_group_norm_silu"]]
    assert (nl.rules("insight").height, nl.rules("insight").schema) == (55, listed.schema)
