import pytest

from npulens.graphs.extra import require


def test_a_missing_library_names_the_extra():
    with pytest.raises(ModuleNotFoundError, match=r"npulens\[graphs\]"):
        require("no_such_library", "Reading")


@pytest.mark.parametrize("error", ["ImportError", "TypeError"])
def test_a_library_made_for_another_protobuf_says_what_to_install(tmp_path, monkeypatch, error):
    (tmp_path / "too_new.py").write_text(f"raise {error}('no runtime_version')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ImportError, match=r"no runtime_version\n.*protobuf 3\.20"):
        require("too_new", "Reading")
