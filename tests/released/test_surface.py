import json

import pytest

import npulens as nl
from tests.released.surface import HERE, surface
from tests.traces import load_events, span


@pytest.fixture(scope="module")
def today(tmp_path_factory):
    return surface(tmp_path_factory.mktemp("surface"))


def takes_the_same_calls(released, current):
    positional = [each for each in released if not each.startswith("*")]
    added = {each.lstrip("*") for each in current} - {each.lstrip("*") for each in released}
    return (
        current[: len(positional)] == positional
        and all(each in current or each[1:] in current for each in released)
        and all("=" in each for each in added)
    )


def holds(released, current):
    if isinstance(released, list):
        return current is not None and takes_the_same_calls(released, current)
    return current == released or (released, current) == ("member", "trait")


@pytest.mark.parametrize("release", sorted(HERE.glob("*.json")), ids=lambda path: path.stem)
def test_all_that_was_released_is_still_there(release, today):
    released = json.loads(release.read_text(encoding="utf-8"))
    broken = {
        name: (fact, today.get(name))
        for name, fact in released.items()
        if not holds(fact, today.get(name))
    }
    assert broken == {}


@pytest.mark.parametrize(
    "current", [["b", "*c=1"], ["a"], ["a", "*c=2"], ["a", "b", "*c=1"], ["*a", "*c=1"]]
)
def test_a_changed_signature_is_noticed(current):
    assert holds(["a", "*c=1"], ["a", "b=0", "c=1", "*d=None"])
    assert not holds(["a", "*c=1"], current)


def test_a_version_1_rule_file_gives_the_same_matches():
    # The first op is only the neighbour of a site, and has a built-in rule of its own.
    names = ["aten::linear", "aten::relu", "aten::to", "aten::square", "aten::tanh", "npu::ours"]
    profile = load_events([span(name, 10 * place, 5) for place, name in enumerate(names)])
    found = nl.matches(profile, rules=HERE / "rules_version_1.toml", include_hidden=True)[1:]
    assert found.select("rule", "api", "slices", "note", "code", "numerics", "hidden").rows() == [
        ("squared_relu", "my_ops.relu2", [1, 3], "One pass.", "y = relu2(x)", "Same.", None),
        ("our_tanh", "my_ops.tanh", [4, 5], None, None, None, "Not ready."),
    ]
