"""`pretrain-ops serve`: one output's pages without Airflow. There is no login, so it listens only on localhost."""

import logging
import socket

import uvicorn
from fastapi import FastAPI
from fastapi.middleware.trustedhost import TrustedHostMiddleware

from pretrain_ops.errors import InputError
from pretrain_ops.storage import files
from pretrain_ops.store.output import refuse_spec
from pretrain_ops.ui.places import Places
from pretrain_ops.ui.site import Site
from pretrain_ops.ui.site_routes import new_app, routes_of

logger = logging.getLogger(__name__)

HOST = "127.0.0.1"


def app_for(output: str, model_dir: str | None = None) -> FastAPI:
    refuse_spec(output)
    if not any(files.list_names(files.join(output, name)) for name in ("builds", "failed", "store")):
        raise InputError(f"{output} is not the output of a spec. Give the folder that its `output` key names.")
    site = Site(name=files.base_name(output), root="", places=[Places(output, model_dir)], description=output)
    app = new_app()
    app.include_router(routes_of(lambda: site))
    # Another site could otherwise point its own name at 127.0.0.1, and read the corpus through the user's browser.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"])
    return app


def serve(output: str, model_dir: str | None, port: int) -> None:
    app = app_for(files.absolute(output), model_dir and files.absolute(model_dir))
    try:
        listener = socket.create_server((HOST, port))
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on port {port}: {error}. Choose another with --port.") from error
    with listener:
        logger.info("Serving %s at http://%s:%d/ until Ctrl-C", output, HOST, listener.getsockname()[1])
        uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=1)).run([listener])
