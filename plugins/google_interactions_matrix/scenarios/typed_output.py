"""Structured output."""

from dataclasses import dataclass
from typing import Literal

from ..trial import Trial, both_modes, expect, once
from .functions import expect_result_sent, temperature


@dataclass
class Capital:
    city: str
    continent: Literal["Africa", "America", "Asia", "Europe", "Oceania"]


@dataclass
class Reading:
    celsius: int


def typed_output(trial: Trial, stream: bool) -> None:
    prompt = "The capitals of Norway and Peru, in that order."
    found = trial.model.generate(prompt, output=list[Capital], stream=stream).parsed
    expect(found == [Capital("Oslo", "Europe"), Capital("Lima", "America")], f"It gave {found}")


def json_schema_output(trial: Trial) -> None:
    schema = {"type": "object", "properties": {"sum": {"type": "integer"}}, "required": ["sum"]}
    found = trial.model.generate("Add 19 and 23.", output=schema).parsed
    expect(found == {"sum": 42}, f"It gave {found}")


def typed_output_after_a_tool(trial: Trial) -> None:
    found = trial.model.run("How warm is Oslo?", tools=[temperature], output=Reading).parsed
    expect(found == Reading(17), f"It gave {found}")
    expect_result_sent(trial)


SCENARIOS = {**both_modes(typed_output), **once(json_schema_output, typed_output_after_a_tool)}
