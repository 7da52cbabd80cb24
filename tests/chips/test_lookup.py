import pytest

import npulens as nl
from tests.platforms import TOY_CHIP


@pytest.mark.parametrize("name", ["ASCEND_910B3", "Ascend910B3", "910b3", " Ascend 910-B3 "])
def test_usual_spellings(name):
    assert (nl.chip(name).name, nl.chip(name).cube_cores) == ("Ascend910B3", 20)


def test_a_stand_in_says_so():
    chip = nl.chip("ASCEND_950PR_9582")
    assert chip.name == "Ascend950PR_9589"
    assert "no file named ASCEND_950PR_9582" in chip.warnings[0]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Kirin9003", "Did you mean Kirin9030"),
        ("950DT", "Ascend950DT_9572 or Ascend950DT_9582"),
        ("910B2C", "use Ascend910B2,"),
        ("H100", "Choose from Ascend910B1"),
        (910, "A chip is a name"),
    ],
)
def test_an_unknown_name_suggests_others(name, message):
    with pytest.raises(nl.InputError, match=message):
        nl.chip(name)


@pytest.mark.parametrize("folder", ["aarch64-linux", "compiler"])
def test_a_cann_install_comes_first_but_never_for_the_910b_family(tmp_path, monkeypatch, folder):
    files = tmp_path / folder / "data/platform_config"
    files.mkdir(parents=True)
    for name in ("Ascend910B3", "Ascend910B"):
        (files / f"{name}.ini").write_text(TOY_CHIP.read_text().replace("Toy7", name))
    monkeypatch.setenv("ASCEND_HOME_PATH", str(tmp_path))
    assert (nl.chip("910B3").cube_cores, nl.chip("910B3").file) == (4, "Ascend910B3.ini")
    assert nl.chip("910B2").file is None
    with pytest.raises(nl.InputError, match="whole family"):
        nl.chip("Ascend910B")


def test_routes_are_directed():
    chip = nl.chip("910B3")
    assert chip.nearest_path("UB", "MEM_L0A") == ["UB", "GM", "L1", "L0A"]
    assert chip.nearest_path("L0A", "UB") == chip.nearest_path("UB", "UB") == []
    assert nl.chip("950PR_9579").nearest_path("UB", "L0A") == ["UB", "L1", "L0A"]
    with pytest.raises(nl.InputError, match="No memory is named 'L9'"):
        chip.nearest_path("L9", "UB")


def test_inferred_paths_are_followed_only_on_request():
    chip = nl.chip("910A")
    assert chip.nearest_path("L0C", "GM") == []
    assert chip.nearest_path("L0C", "GM", inferred=True) == ["L0C", "UB", "GM"]
    assert chip.paths["is_inferred"].all()


def test_a_path_table_replaces_the_built_in_one_and_ties_go_by_memory_number(tmp_path):
    table = tmp_path / "platforminfo.ini"
    table.write_text(
        "# A comment\n2201 : {\n PATHS : [\n  MEM_DEVICE_DDR->MEM_L1, MEM_DEVICE_DDR -> MEM_UB,\n"
        "  MEM_L1->MEM_L0C,\n  MEM_UB->MEM_L0C,\n  MEM_UB->MEM_UB,\n  MEM_L9->MEM_UB\n ]\n}\n"
    )
    chip = nl.chip("910B3", paths=table)
    assert chip.nearest_path("GM", "L0C") == ["GM", "UB", "L0C"]
    assert chip.paths.height == 4
    assert [text.split()[0] for text in chip.warnings] == ["MEM_UB->MEM_UB", "MEM_L9->MEM_UB"]
    assert "no path table for architecture 3113" in nl.chip("Kirin9030", paths=table).warnings[0]
    with pytest.raises(nl.InputError, match="as paths="):
        nl.chip(table)

    table.write_text(table.read_text().replace("MEM_L1->", "MEM_L1=>"))
    with pytest.raises(nl.InputError, match="line 5: expected a move"):
        nl.chip("910B3", paths=table)
    table.write_text("\n2201 : { PATHS : [ MEM_L1->MEM_UB,")
    with pytest.raises(nl.InputError, match="line 2: expected a whole block"):
        nl.chip("910B3", paths=table)
