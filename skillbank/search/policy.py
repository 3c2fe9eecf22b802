"""The search's policy."""

from pydantic import BaseModel, ConfigDict, Field


class Mining(BaseModel):
    """How hard the skill-bank agent looks, and how strict the gate is."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    changes: int = Field(1, ge=1, description="The most additions that a round may accept.")
    candidates: int = Field(32, ge=1, description="The most mined changes screened at once.")
    explore: float = Field(0.25, gt=0, le=1, description="Random moves in exploring episodes.")
    effort: float = Field(1.0, gt=0, description="Scales the game steps spent without a model.")
    confidence: float = Field(0.997, gt=0, lt=1, description="Of the gate's interval.")
    margin: float = Field(0.02, ge=0, description="Share of the score that a cut may cost.")
    gate_episodes: int | None = Field(None, ge=2, le=100_000, description="Seeds of a trial.")
    agent_trials: int = Field(2, ge=0, description="The most trials a round that a model plays.")
    replay: int = Field(24, ge=0, description="Episodes in the replay buffer.")
    budget_reserve: float = Field(0.3, ge=0, lt=1, description="Share of a budget kept from play.")
