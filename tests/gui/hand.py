"""An unsteady hand on the simulated screws, which goes by the Align page's words alone."""

import math
import re
from collections import Counter

import numpy as np

_NUMBER = r"([\d.]+)"


class Hand:
    def __init__(self, desk, seed, watch=lambda: None):
        self.desk, self.page, self._watch = desk, desk.window.align, watch
        self._rng = np.random.default_rng([seed, 20])
        # A trial nudge counts as a move.
        self.moves = Counter()

    def align_everything(self):
        page = self.page
        self.desk.go(page)
        self.desk.click(page.main, wait=False)
        while not (words := self._read()).startswith("Every part is good enough"):
            if "is good enough" in words:
                self.desk.click(page.next, wait=False)
            else:
                self._obey(words)
            assert max(self.moves.values(), default=0) <= 8, words
        self.desk.click(page.main)

    def _read(self):
        self.desk.wait(lambda: self.page.seen is not None or self.desk.trouble)
        assert not self.desk.trouble
        self._watch()
        return self.page.advice.text()

    def _obey(self, words):
        self.moves[self.page.part.key] += 1
        if nudge := re.search(rf"Nudge .* about {_NUMBER} mm up", words):
            self._turn_screws(float(nudge[1]), float(nudge[1]), 0, 0)
            self.desk.click(self.page.nudges[True], wait=False)
        elif "nudge the other way" in words:
            self._turn_screws(*(-2 * np.array(self._last)))
            self.desk.click(self.page.nudges[False], wait=False)
        else:
            amounts = [
                _amount(words, f" mm {more}") - _amount(words, f" mm {less}")
                for more, less in (("up", "down"), ("to your right", "to your left"))
            ]
            amounts.append(_amount(words, "° clockwise") - _amount(words, "° anticlockwise"))
            amounts.append(_amount(words, " mm away from") - _amount(words, " mm towards"))
            assert any(amounts), words
            self._turn_screws(*amounts)

    def _turn_screws(self, up_mm, right_mm, clockwise_deg, along_mm):
        """Each goes a fifth too far, or a fifth too short."""
        screws, self._last = self.page.screws, (up_mm, right_mm, clockwise_deg, along_mm)
        fields = screws.up, screws.right, screws.clockwise, screws.along
        for field, amount, unit in zip(
            fields, self._last, (1e-3, 1e-3, math.pi / 180, 1e-3), strict=True
        ):
            field.set_si(amount * unit * self._rng.choice([0.8, 1.2]))
        self.desk.click(screws.turn, wait=False)


def _amount(words, ending):
    found = re.search(_NUMBER + ending, words)
    return float(found[1]) if found else 0.0
