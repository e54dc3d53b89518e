import pytest

from msdgr import SetupError
from msdgr.evaluation.sources import from_folder, from_pairs, read_groups


@pytest.fixture
def folder(tmp_path):
    for name in ("Ann", "Bob", "007"):
        (tmp_path / name).mkdir()
        for number in (1, 2):
            (tmp_path / name / f"{name}_{number:04}.png").write_text(f"{name}{number}")
    return tmp_path


def listed(folder, name, text):
    (folder / name).write_text(text)
    source = from_pairs(folder / name, folder)
    photos = [[source.photos[row] for row in pair] for pair in source.pairs]
    return [(a.path.stem, b.path.stem, a.person == b.person) for a, b in photos]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pairs.txt", "1\t1\nAnn\t1\t2\nBob\t1\tAnn\t1\n"),
        ("pairs.txt", "\ufeffAnn 1 2\r\n\r\nBob 1 Ann 1"),
        (
            "pairs.csv",
            "probe,reference\nAnn/Ann_0002.png,Ann/Ann_0001.png\nAnn/Ann_0001.png,Bob/Bob_0001.png",
        ),
        (
            "pairs.csv",
            "Door 3\n\nSame;Reference;PROBE\nTRUE;Ann\\Ann_0001.png;Ann\\Ann_0002.png\n;;\n"
            "No;Bob\\Bob_0001.png;Ann\\Ann_0001.png\n",
        ),
    ],
)
def test_pairs_as_people_save_them(folder, name, text):
    assert listed(folder, name, text) == [("Ann_0002", "Ann_0001", True), ("Ann_0001", "Bob_0001", False)]


def test_the_column_same_says_who_is_who_where_folders_do_not(folder):
    text = "probe,reference,same\nAnn/Ann_0001.png,Bob/Bob_0001.png,1\nAnn/Ann_0001.png,Ann/Ann_0002.png,0"
    assert [same for *_, same in listed(folder, "pairs.csv", text)] == [True, False]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("p.txt", "Ann 1 3", "line 1: .* has no image 3"),
        ("p.txt", "Ann 1 2\nAnn one two", "line 2: LFW's format"),
        ("p.txt", "Ann 1 2", "both kinds"),
        ("p.txt", "", "both kinds"),
        ("p.csv", "a,b\n1,2", "columns probe and reference"),
        ("p.csv", "probe,reference\nAnn/Ann_0001.png,gone.png", "line 2: .* is not a file"),
        ("p.csv", "probe,reference,same\nAnn/Ann_0001.png,Bob/Bob_0001.png,maybe", "1 or 0"),
        ("p.csv", "probe,reference,same\nAnn/Ann_0001.png,Bob/Bob_0001.png,", "line 2: same is 1 or 0"),
        (
            "p.csv",
            "probe,reference,Label\n" + "Ann/Ann_0001.png,Bob/Bob_0001.png,%d\n" * 2 % (0, 1),
            "'label'",
        ),
        ("p.csv", "probe,reference,same\n" + "Ann/Ann_0001.png,Bob/Bob_0001.png,%d\n" * 2 % (0, 1), "as one"),
    ],
)
def test_a_bad_pairs_file_names_the_cause(folder, name, text, cause):
    with pytest.raises(SetupError, match=cause):
        listed(folder, name, text)


def test_a_copy_of_a_file_counts_once(folder):
    (folder / "Ann/copy.png").write_text("Ann1")
    assert (len(from_folder(folder).photos), from_folder(folder).repeated) == (6, 1)


def test_groups_may_overlap_and_their_letter_case_does_not_count(folder):
    (folder / "g.csv").write_text("Subject ID;Group\n007;Night\nAnn;night\nAnn;Staff\nBob;\n")
    groups = read_groups(folder / "g.csv", from_folder(folder), folder)
    assert {name: rows.tolist() for name, rows in groups.items()} == {"Night": [0, 1, 2, 3], "Staff": [2, 3]}


def test_a_group_s_unknown_person_is_refused(folder):
    (folder / "g.csv").write_text("subject_id,group\n7,night\n")
    with pytest.raises(SetupError, match=r"line 2: .*'7'.*leading zeros"):
        read_groups(folder / "g.csv", from_folder(folder), folder)


def test_groups_may_name_people_whom_the_pairs_leave_out_but_not_only_those(folder):
    (folder / "p.txt").write_text("Ann 1 2\nBob 1 Ann 1")
    source = from_pairs(folder / "p.txt", folder)
    (folder / "g.csv").write_text("subject_id,group\n007,night\nBob,day\n")
    assert {name: rows.tolist() for name, rows in read_groups(folder / "g.csv", source, folder).items()} == {
        "day": [2]
    }
    (folder / "g.csv").write_text("subject_id,group\n007,night\nBob,\n")
    with pytest.raises(SetupError, match="no group"):
        read_groups(folder / "g.csv", source, folder)
