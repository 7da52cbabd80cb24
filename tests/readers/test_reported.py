"""Small inputs, each with one property that users report in real files."""

import pytest

import npulens as nl
from tests.corpus import expected_cases


@pytest.mark.parametrize(("path", "case"), expected_cases("reported/expected.json"))
def test_the_check_holds(path, case):
    found, _, expected = case["check"].rpartition(" == ")
    names = {"nl": nl, "path": path}
    assert eval(found, names) == eval(expected, names), case["property"]
