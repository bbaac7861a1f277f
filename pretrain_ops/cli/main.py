"""Runs a command and returns its exit status. Only that command's module is imported, so that it starts quickly."""

import argparse
import atexit
import gc
import json
import os
import signal
import sys
from collections.abc import Callable, Sequence
from pkgutil import resolve_name

from pretrain_ops.cli.arguments import SCRIPTS, parse_arguments
from pretrain_ops.cli.outcome import Outcome
from pretrain_ops.errors import PretrainOpsError, ValidationError, explaining_os_errors
from pretrain_ops.processes import recognising_stops, unwind_on_sigterm
from pretrain_ops.progress import log_to_stderr

COMMANDS = {
    "init": "spec_help:init",
    "schema": "spec_help:schema",
    "plan": "planning:plan",
    "build": "building:build",
    "validate": "validation:validate",
    "inspect": "inspection:inspect",
    "trace": "tracing:trace",
    "diff": "tracing:diff",
    "serve": "serving:serve",
    "train": "models:train",
    "export": "models:export",
    "gc": "builds:gc",
    "builds": "builds:builds",
    "pin": "builds:pin",
    "unpin": "builds:pin",
    "rollback": "builds:rollback",
    "promote": "builds:promote",
    "purge": "purge:run_purge",
}


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:
        # This is the whole process. Looking for garbage during imports would take a fifth of a small build.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    arguments = parse_arguments(list(sys.argv[1:] if argv is None else argv))
    log_to_stderr()
    unwind_on_sigterm(and_ctrl_c=argv is None)
    if arguments.command != "train":
        # Building does no linear algebra, and each of NumPy's idle threads would spin for a while.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        # pydantic would open the metadata of every installed package to look for plugins.
        os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    try:
        with recognising_stops(), explaining_os_errors():
            outcome = _run(arguments, owns_process=argv is None)
    except PretrainOpsError as error:
        print(f"error: {error}", file=sys.stderr)
        if arguments.json:
            problems = error.problems if isinstance(error, ValidationError) else []
            print(json.dumps({"ok": False, "problems": problems or [str(error)]}))
        return error.exit_status
    except (KeyboardInterrupt, SystemExit) as stop:
        if isinstance(stop, SystemExit) and stop.code != 128 + signal.SIGINT:
            raise
        print("Stopped. Finished work is kept.", file=sys.stderr)
        return 128 + signal.SIGINT
    text, encoding = json.dumps(outcome.json) if arguments.json else outcome.text, sys.stdout.encoding or "utf-8"
    try:
        # A corpus or a path may have characters that the terminal's encoding lacks.
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except BrokenPipeError:  # The reader has gone, as under `| head`. Python would flush again when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return outcome.exit_status


def _run(arguments: argparse.Namespace, owns_process: bool) -> Outcome:
    if arguments.command in SCRIPTS:
        from pretrain_ops.cli.drop_in.command import run_script

        return run_script(arguments.command, arguments.flags)
    command: Callable[[argparse.Namespace], Outcome] = resolve_name(f"{__package__}.{COMMANDS[arguments.command]}")
    if owns_process:
        gc.freeze()  # Modules never become garbage, so later collections need not visit them.
    return command(arguments)
