"""How a model is doing, and how another would have done."""

from typing import Annotated

from fastapi import Depends, Query

from app.schemas.monitoring import Backtest, BacktestRequest, Monitoring, MonitoringQuery
from app.services.predictions import backtests, monitoring
from app.web.context import Shared
from app.web.routing import ModelName, RoleRouter, refuse_options

analyst = RoleRouter("analyst", "Monitoring")
ROUTERS = (analyst,)


@analyst.get("/v1/models/{name}/monitoring", summary="Get alarms, drift and performance")
async def get_monitoring(
    name: ModelName, query: Annotated[MonitoringQuery, Query()], shared: Shared
) -> Monitoring:
    """For one version. An application's latest prediction counts."""
    return await shared.offload(monitoring.monitor, shared.database, name, query)


@analyst.post(
    "/v1/models/{name}/backtests",
    summary="Re-decide the log with another version or policy",
    dependencies=[Depends(refuse_options)],
)
async def run_backtest(name: ModelName, body: BacktestRequest, shared: Shared) -> Backtest:
    """The log is left as it is."""
    return await shared.offload(backtests.backtest, shared.database, name, body)
