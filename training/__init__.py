"""Simulated samples and data sets, and recipes. `training.learning` trains, and `training.evaluation` scores."""

from .datasets import DataSet, write_data_sets
from .output import write_figure, write_table
from .recipe import Recipe
from .samples import Conditions, scatter
from .scenes import OwnRig
from .schedule import Schedule

__all__ = [
    "Conditions",
    "DataSet",
    "OwnRig",
    "Recipe",
    "Schedule",
    "scatter",
    "write_data_sets",
    "write_figure",
    "write_table",
]
