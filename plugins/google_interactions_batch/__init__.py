"""Resumable batches: many prompts, one result directory. Builds on `google_interactions_cost`."""

from .answering import Outcome
from .batch import Batch, Plan
from .directory import read_results
from .input_file import InputFile
from .json_schema import json_schema_output
from .prompts import Prompt
from .summary import Summary

__all__ = [
    "Batch",
    "InputFile",
    "Outcome",
    "Plan",
    "Prompt",
    "Summary",
    "json_schema_output",
    "read_results",
]
