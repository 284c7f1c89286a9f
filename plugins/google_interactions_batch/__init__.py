"""Resumable batches: many prompts, one result directory. Builds on `google_interactions_cost`."""

from .answering import RowResult
from .batch import Batch, Plan
from .checking import BadRow
from .directory import read_results
from .json_schema import json_schema_output
from .prompts import Prompt
from .reading.input_file import InputFile
from .summary import Summary

__all__ = [
    "BadRow",
    "Batch",
    "InputFile",
    "Plan",
    "Prompt",
    "RowResult",
    "Summary",
    "json_schema_output",
    "read_results",
]
