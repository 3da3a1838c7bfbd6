"""A job that is declared in one module gets everything else with no other edit."""

import csv
from pathlib import Path

import pytest

from labctl import workflows
from tests.cli.conftest import labctl  # noqa: F401
from tests.cli.helpers import as_json
from tests.workflows.toy_job import CountVowels


@pytest.fixture
def command(labctl):  # noqa: F811
    Path("t.txt").write_text("banana")
    return labctl


def test_it_has_a_command(command):
    assert "Count the vowels" in command("--help").out
    assert "the first so many letters" in command("count-vowels", "--help").out
    assert "Vowels: 33.3%" in command("count-vowels", "--text", "t.txt", "--first", 3).out
    found = as_json(command("count-vowels", "--text", "t.txt", "--json"))
    assert found == workflows.run(CountVowels(text="t.txt")) and found["vowels"] == 0.5
    refused = command("count-vowels", "--text", "t.txt", "--first", 0)
    assert refused.code == 1 and "first" in refused.err


def test_it_is_swept_and_queued(command):
    words = ("count-vowels", "--text", "t.txt")
    rows = as_json(command("sweep", *words, "--vary", "first=1,2", "--out", "s", "--json"))["rows"]
    assert [row["vowels"] for row in rows] == [0, 0.5] and Path("s/plot.pdf").exists()
    command("queue", "add", *words)
    (job,) = as_json(command("queue", "run", "--json"))["jobs"]
    assert job["figures"]["vowels"] == 0.5


def test_it_is_listed_exported_and_reported(command):
    command("count-vowels", "--text", "t.txt", "--report", "r.html")
    (run,) = as_json(command("runs", "list", "--json"))["runs"]
    assert (run["job"], run["figure"], run["value"]) == ("Counting vowels", "Vowels", 0.5)
    report = Path("r.html").read_text()
    assert "Counting vowels" in report and "Vowels 50.0%" in report and "<img" in report
    command("runs", "export", run["path"], "--out", "e")
    with next(Path("e").glob("*-letters.csv")).open() as file:
        assert {row["letter"]: row["count"] for row in csv.DictReader(file)}["a"] == "3"
    assert list(Path("e").glob("*.pdf"))
    assert as_json(command("runs", "repeat", run["path"], "--json"))["vowels"] == 0.5
