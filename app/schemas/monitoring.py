from dataclasses import dataclass

from pydantic import BaseModel, Field

from app.core.decision.policy import Decision
from app.core.serving.drift import Figures
from app.schemas.common import Number, example
from app.schemas.policies import PolicyChoice
from app.schemas.predictions import Period
from app.schemas.scoring import VersionChoice
from app.schemas.training import Cutoffs


class MonitoringQuery(VersionChoice, Period):
    pass


@dataclass(frozen=True)
class Month(Figures):
    month: str


@dataclass(frozen=True)
class Monitoring(Figures):
    model: str
    version: int
    months: list[Month]


class BacktestRequest(Period):
    model_config = example(version=2)

    version: Number | None = Field(None, description="The challenger. Default: the champion.")
    policy: PolicyChoice | None = Field(None, description="Default: what would apply if it became champion.")


class Group(BaseModel):
    count: int
    outcomes: int = Field(description="How many have ended good or bad.")
    bad: int
    bad_rate: float | None


class Swap(Group):
    application_ids: list[str] = Field(description="The first 1,000.")


class Side(BaseModel):
    approval_rate: float | None
    auc: float | None
    decisions: dict[Decision, Group]


class Backtest(BaseModel):
    model: str
    version: int
    policy: Cutoffs
    applications: int = Field(description="Those re-decided. An application's latest prediction counts.")
    unscorable: int = Field(description="Those that the version cannot score, and that are left out.")
    unscorable_fields: dict[str, int]
    logged: Side
    challenger: Side
    swap_in: Swap = Field(description="Not approved then, approved now.")
    swap_out: Swap = Field(description="Approved then, not approved now.")
