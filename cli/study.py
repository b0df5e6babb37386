"""`holoflow study`"""

from typer import Typer

study = Typer(help="Run the published studies.", no_args_is_help=True)
