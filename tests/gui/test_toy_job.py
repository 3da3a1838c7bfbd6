"""A job that is declared in one module gets its place in the window with no other edit."""

import pytest

from gui.widgets.fields import Text
from gui.widgets.tables import Table
from tests.workflows.toy_job import CountVowels

pytestmark = pytest.mark.gui


@pytest.fixture
def form(desk, tmp_path):
    (tmp_path / "t.txt").write_text("banana")
    page = desk.go(desk.window.other)
    page.chosen.choose(CountVowels.job)
    assert not page.main.isEnabled() and "The file to read." in desk.window.guide.text()
    desk.browse(page.form[CountVowels.job]["text"], tmp_path / "t.txt")
    return page.form[CountVowels.job]


def shown(page):
    return [text.text() for text in page.outcome.widget().findChildren(Text)]


def test_it_has_a_form_and_is_run_listed_and_repeated(desk, form):
    page = desk.window.other
    assert "the first so many letters" in form["first"].toolTip() and form["vowels"].count() == 2
    desk.type(form["first"], 0)
    assert form.value()["first"] == 100
    desk.type(form["first"], 3)
    desk.type(form["report"].line, "r.html")
    desk.click(page.main)
    assert shown(page) == ["Counting vowels", "Vowels: 33.3%", "Letters."], desk.trouble
    assert page.outcome.widget().findChild(Table).item(2, 0).text() == "n"
    assert (desk.folder / "r.html").exists()

    desk.type(form["first"], 6)
    page.chosen.setCurrentIndex(0)
    records = desk.go(desk.window.records)
    desk.click_cell(records.table, 0)
    desk.click(records.again)
    assert desk.window.page is page and page.chosen.key == CountVowels.job
    assert form.value()["first"] == 3 and "Vowels: 33.3%" in shown(page)


def test_it_is_queued_swept_and_remembered(desk, form, start):
    window = desk.window
    desk.click(window.later.add)
    desk.click(window.later.vary)
    setting, values = window.sweep.axes[0]
    setting.choose("first")
    desk.type(values, "1,2")
    desk.click(window.sweep.main)
    assert [window.sweep.table.item(at, 1).text() for at in range(2)] == ["0.0%", "50.0%"]
    desk.click(desk.go(window.queue).main)
    cells = [window.queue.table.item(0, at).text() for at in (1, 3, 5)]
    assert cells == ["Counting vowels", "done", "vowels 50.0%"]

    window.memory.save()
    assert start().window.other.spec_for(CountVowels) == window.other.spec_for(CountVowels)
