"""Adversarial attacks: computed on the model, and judged on the model or the bench.

An attack is a function from a `Challenge` to images. `register_attack` adds one.
"""

from labctl.attacks.challenge import Challenge
from labctl.attacks.curve import AttackCurve, attack_curve
from labctl.attacks.defence import Defence, DefenceSettings, defend
from labctl.attacks.job import Attack
from labctl.attacks.methods import attack_names, register_attack
from labctl.attacks.routine import AttackResult, attack

__all__ = [
    "Attack",
    "AttackCurve",
    "AttackResult",
    "Challenge",
    "Defence",
    "DefenceSettings",
    "attack",
    "attack_curve",
    "attack_names",
    "defend",
    "register_attack",
]
