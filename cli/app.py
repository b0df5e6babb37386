"""The subcommands. Each imports what it needs when it runs, which keeps `--help` quick."""

import logging
import sys
from importlib.metadata import version
from typing import Annotated

import typer
from platformdirs import user_log_path

from ..rig import log_to_file, log_to_stderr, logger
from .analyze import analyze
from .bench import bench
from .calibrate import calibrate
from .compare import compare_networks
from .compile import compile_engine
from .control import camera, control, keys
from .demo import demo
from .doctor import doctor
from .evaluate import evaluate
from .export import export
from .info import info, recover
from .init import init
from .live import live, replay
from .locate import locate
from .monitor import monitor
from .refocus import refocus
from .render import render
from .simulate import simulate
from .study import study
from .train import train

UNLOGGED = ("control", "info", "init", "keys")  # scripts run these so often that they would push out other logs

app = typer.Typer(
    help="Live 3D particle tracking from inline holograms.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def start_log(
    context: typer.Context,
    verbose: Annotated[bool, typer.Option("--verbose", help="Print the log, with all that each stage says.")] = False,
) -> None:
    """Give the command a log file of its own."""
    logging.raiseExceptions = False  # a full disk or a closed terminal must not fill the output with the log's errors
    if verbose:
        log_to_stderr()
    if context.invoked_subcommand not in UNLOGGED:
        log_to_file(user_log_path("holoflow", appauthor=False), str(context.invoked_subcommand))
    logger.info("holoflow %s on Python %s, %s: %s", version("holoflow"), sys.version.split()[0], sys.platform, sys.argv)


app.command()(demo)
app.command()(live)
app.command()(replay)
app.command()(monitor)
app.command()(locate)
app.command()(analyze)
app.command()(refocus)
app.command()(init)
app.command()(calibrate)
app.command()(export)
app.command()(render)
app.command()(info)
app.command()(recover)
app.command()(doctor)
app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(camera)
app.add_typer(control, name="control")
app.command()(keys)
app.command()(bench)
app.command()(simulate)
app.command()(train)
app.command()(evaluate)
study.command("dsn")(compare_networks)
app.add_typer(study, name="study")
app.command("compile")(compile_engine)
