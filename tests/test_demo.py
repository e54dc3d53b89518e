from PIL import Image

from examples import demo


def test_the_demo_knows_its_visitor_turns_a_stranger_away_and_draws_the_nodes(tmp_path, capsys):
    demo.main(tmp_path)
    lines = capsys.readouterr().out.splitlines()
    assert [line[22:33].strip() for line in lines if "threshold" in line] == [
        "person-5",
        "person-5",
        "no match",
    ]
    with Image.open(tmp_path / "matched-nodes.png") as picture:
        assert picture.width > picture.height
