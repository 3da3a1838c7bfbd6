"""The one way to resume."""

from labctl.runs.work import WorkFolder


def test_a_part_serves_only_the_work_that_made_it(tmp_path):
    said = []
    work = WorkFolder(tmp_path / "work", said.append)
    work.part("fit", {"seed": 0, "data": "abc"}).keep(error=0.5)
    assert work.part("fit", {"data": "abc", "seed": 0}).kept().values["error"] == 0.5
    assert not said
    assert work.part("fit", {"seed": 0, "data": "xyz"}).kept() is None
    assert said == ["The part 'fit' is made again, because of a change to the data."]


def test_a_part_whose_file_has_changed_is_done_again_and_that_file_stays(tmp_path):
    work = WorkFolder(tmp_path / "work", print)
    part = work.part("fit", {})
    work.path.mkdir()
    (made := part.new_file(".txt")).write_text("ours")
    part.keep([made])
    assert part.kept().files == [made]
    made.write_text("the user's")
    assert part.kept() is None
    work.discard()
    assert list(work.path.iterdir()) == [made]


def test_a_part_keeps_a_file_that_is_named_from_another_folder(tmp_path):
    part = WorkFolder(tmp_path / "work", print).part("fit", {})
    for name in ("work", "other"):
        (tmp_path / name).mkdir()
    (made := tmp_path / "work" / "run.h5").write_text("ours")
    for _ in range(2):
        part.keep([tmp_path / "other" / ".." / "work" / "run.h5"])
        assert part.kept().files == [made]
