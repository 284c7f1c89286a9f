"""Resumable batches of prompts. This builds on the cost and files plugins."""

from .answering import RowResult
from .batch import Batch
from .checking import BadRow
from .files import MANIFEST_VERSION, read_results
from .json_schema import json_schema_output
from .plan import Estimate, Plan
from .prompts import Prompt
from .reading.input_file import InputFile
from .summary import Summary

__all__ = [
    "MANIFEST_VERSION",
    "BadRow",
    "Batch",
    "Estimate",
    "InputFile",
    "Plan",
    "Prompt",
    "RowResult",
    "Summary",
    "json_schema_output",
    "read_results",
]
