"""A job that labctl has never heard of, declared in this one module."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from labctl.reports.charts import Chart, Series
from labctl.workflows import Job, Lab, Result, fields
from labctl.workflows.result import Share


class Letter(Result):
    letter: str
    count: int


class Counted(Result):
    """The share of the letters that are `vowels`, and how often each letter stands."""

    headline = "vowels"
    vowels: Share
    letters: list[Letter]

    def charts(self):
        counts = [one.count for one in self.letters]
        return [Chart("Letters", "Rank", "Count", [Series("", range(len(counts)), counts)])]


class CountVowels(Job):
    """Count the vowels in a text file."""

    title = "Counting vowels"

    text: Path = Field(description="The file to read.")
    first: int = Field(default=100, ge=1, description="Count only the first so many letters.")
    vowels: Literal["aeiou", "aeiouy"] = Field(default="aeiou", description="What counts as one.")
    report: fields.Report = None

    def run(self, lab: Lab) -> Counted:
        text = self.text.read_text()[: self.first]
        letters = [Letter(letter=one, count=text.count(one)) for one in sorted(set(text))]
        return Counted(vowels=sum(one in self.vowels for one in text) / len(text), letters=letters)
