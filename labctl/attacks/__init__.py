"""Adversarial attacks: computed on the model, and judged on the model or the bench.

An attack is a function from an `AttackProblem` to images. `register_attack` adds one.
`certify` proves, where it can, that no attack exists.
"""

from labctl.attacks.certificates.routine import (
    Certification,
    CertificationResult,
    certify,
)
from labctl.attacks.curve import AttackCurve, attack_curve
from labctl.attacks.defence import Defence, DefenceSettings, defend
from labctl.attacks.job import Attack
from labctl.attacks.methods import register_attack
from labctl.attacks.problem import AttackProblem
from labctl.attacks.routine import AttackResult, attack

__all__ = [
    "Attack",
    "AttackCurve",
    "AttackProblem",
    "AttackResult",
    "Certification",
    "CertificationResult",
    "Defence",
    "DefenceSettings",
    "attack",
    "attack_curve",
    "certify",
    "defend",
    "register_attack",
]
