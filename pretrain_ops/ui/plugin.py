"""The Airflow plugin."""

from importlib import metadata
from typing import Any

from airflow.plugins_manager import AirflowPlugin

from pretrain_ops.distribution import NAME
from pretrain_ops.ui.addresses import PREFIX, address


class _LoadedOnDemand:
    """Schedulers and workers load plugins too, and should not pay for a web application."""

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        from pretrain_ops.ui.routes import app

        await app(scope, receive, send)


class PretrainingPlugin(AirflowPlugin):
    name = "pretrain_ops"
    fastapi_apps = [{"name": "Pretraining", "app": _LoadedOnDemand(), "url_prefix": PREFIX}]  # noqa: RUF012
    external_views = [  # noqa: RUF012
        {"name": "Pretraining", "href": address(), "destination": "nav", "url_route": "pretraining"}
    ]


def is_installed() -> bool:
    """Tell whether Airflow finds the plugin by itself, through the package's entry point."""
    # Like Airflow, and unlike `metadata.entry_points`, look behind a checkout's leftover egg-info too.
    return any(each.entry_points.select(module=__name__) for each in metadata.distributions(name=NAME))
