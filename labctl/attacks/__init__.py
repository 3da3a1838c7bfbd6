"""Adversarial attacks: computed on the model, and judged on the model or the bench."""

from labctl.attacks.routine import METHODS, Attack, AttackResult, attack

__all__ = ["METHODS", "Attack", "AttackResult", "attack"]
