from PIL import Image

from examples import demo
from msdgr.packs.pack import NEWEST


def test_the_demo_identifies_its_visitor_with_the_newest_pack_and_refuses_a_stranger(tmp_path, capsys):
    demo.main(tmp_path)
    lines = capsys.readouterr().out.splitlines()
    assert f"the pack {NEWEST['face']}," in lines[0]
    assert [line[30:41].strip() for line in lines if "threshold" in line] == ["person-5"] * 3 + ["no match"]
    assert [line[30:].split(".")[0] for line in lines if line.startswith("  with ")] == [
        "not_live",
        "matched",
    ]
    visits = [line.partition("front-door: ")[2] for line in lines[-3:]]
    assert visits == ["match, person-5", "refused, no_match", "match, person-9"]
    with Image.open(tmp_path / "matched-nodes.png") as picture:
        assert picture.width > picture.height
