"""Skills, their condition language, and how they are stored, mined and put to the test."""

from .skill import Bank, PlanStep, Skill

__all__ = ["Bank", "PlanStep", "Skill"]
