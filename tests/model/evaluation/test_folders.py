from msdgr.evaluation.folders import read_folder
from tests.support import refusal


def test_names_give_people_families_and_covers_and_litter_is_passed_over(tmp_path):
    names = ["f1+a/1.JPG", "f1+a/Thumbs.db", "f1+a/._1.jpg", "f1+b/Masked_1.png", "solo/day/sunglasses.bmp"]
    for name in names:
        (tmp_path / "set" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "set" / name).touch()
    (tmp_path / "set/solo").rename(tmp_path / "elsewhere")
    (tmp_path / "set/solo").symlink_to(tmp_path / "elsewhere")
    found = [(photo.person, photo.family, photo.cover) for photo in read_folder(tmp_path / "set")]
    assert found == [(0, 0, 0), (1, 0, 1), (2, 1, 2)]


def test_a_folder_without_people_says_how_to_lay_them_out(tmp_path):
    (tmp_path / "loose.jpg").touch()
    assert "<person>/<photo>" in refusal(read_folder, tmp_path).detail


def test_a_person_s_two_eyes_are_two_identities_and_loose_images_are_counted(tmp_path, caplog):
    for name in ("ann/L/1.png", "ann/Right/1.png", "ann/day/left/1.png", "bob/1.png", "loose.png"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert [photo.person for photo in read_folder(tmp_path, eyes=True)] == [0, 1, 0, 2]
    assert [photo.person for photo in read_folder(tmp_path)] == [0, 0, 0, 1]
    assert "1 images" in caplog.text
