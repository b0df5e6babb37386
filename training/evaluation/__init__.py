"""Scores of networks and of tables, against simulated truth."""

from .embedding import embed_patches
from .networks import PLAIN, TRAINED, evaluate, evaluation_cases, score_on_scenes
from .report import curves, write_embedding, write_report
from .scores import COUNTS, by_depth, score_table

__all__ = [
    "COUNTS",
    "PLAIN",
    "TRAINED",
    "by_depth",
    "curves",
    "embed_patches",
    "evaluate",
    "evaluation_cases",
    "score_on_scenes",
    "score_table",
    "write_embedding",
    "write_report",
]
