"""Playing an attack: the budget rises until the answer changes."""

from PySide6.QtCore import QObject, QTimer, Signal

from gui.stage.director import Director
from labctl.attacks.scene import Scene
from labctl.attacks.stage import next_budget

_STEP_MS = 120


class Player(QObject):
    """Each step waits for the bench's light, if the bench is lit."""

    changed = Signal()

    def __init__(self, director: Director) -> None:
        super().__init__(director)
        self._director = director
        self.is_playing = False
        # The scenes of the last play, and what it found. Both last until the stage changes.
        self.reel: list[Scene] = []
        self.outcome = ""
        self._timer = QTimer(self, interval=_STEP_MS)
        self._timer.timeout.connect(self._step)
        director.interrupted.connect(self._forget)

    def needs(self) -> str:
        scene = self._director.scene
        if self.is_playing:
            return ""
        if scene is None:
            return self._director.needs() or "Wait for the first picture."
        if scene.clean.predicted.answer != scene.true_class:
            return "The model is wrong on this image even without an attack."
        if scene.job.target_class == scene.true_class:
            return "This image has the target's label. Choose another."
        return ""

    def toggle(self) -> None:
        if self.is_playing:
            self._stop()
        elif not self.needs():
            self._director.set_budget(0)
            self.is_playing = True
            self._director.find_turning(self._timer.start)
            self.changed.emit()

    def _step(self) -> None:
        director, scene = self._director, self._director.scene
        if not self.is_playing:
            self._timer.stop()
        elif scene is not None and director.is_settled:
            self.reel.append(scene)
            lights = filter(None, (scene.attacked.predicted, scene.attacked.measured))
            if all(map(scene.is_won_by, lights)) or director.budget == director.most:
                self.outcome = _outcome(self.reel)
                self._stop()
            else:
                director.step_to(next_budget(director.budget, director.turning, director.most))

    def _stop(self) -> None:
        self.is_playing = False
        self._timer.stop()
        self.changed.emit()

    def _forget(self) -> None:
        if self.is_playing or self.reel:
            self.reel, self.outcome = [], ""
            self._stop()


def _outcome(reel: list[Scene]) -> str:
    last, labels = reel[-1], reel[-1].model.labels
    words = f"The attack fails in the model, even with {last.change}."
    for scene in reel:
        if scene.is_won_by(light := scene.attacked.predicted):
            words = f"The model's answer changes to “{labels[light.answer]}” at {scene.change}."
            break
    for scene in reel:
        if (seen := scene.attacked.measured) and scene.is_won_by(seen):
            answer = labels[seen.answer]
            return f"{words} The {scene.bench} is first seen to read “{answer}” at {scene.flips}."
    return f"{words} The {last.bench} is never fooled." if last.attacked.measured else words
