"""A second turn, with the first replayed."""

from google_interactions import dumps, loads

from ..trial import (
    Inconclusive,
    Trial,
    both_modes,
    expect,
    expect_answer,
    follow_up,
    has_summary,
    once,
)
from .replies import PUZZLE

_TELL, _ASK = "My locker number is 4817. Say OK.", "What is my locker number?"


def two_turns(trial: Trial, stream: bool) -> None:
    instruction = "End every answer with the word PLUM."
    first = trial.model.generate(_TELL, system_instruction=instruction, stream=stream)
    second = follow_up(trial, first, _ASK, stream=stream)
    expect(trial.sent.get("system_instruction") == instruction, "The instruction was dropped")
    expect_answer(second, "4817", "PLUM")


def save_and_reload(trial: Trial) -> None:
    first = trial.model.generate(_TELL)
    reloaded = loads(dumps(first))
    expect(reloaded == first, "The reply changed in saving")
    expect_answer(follow_up(trial, reloaded, _ASK), "4817")


def summary_replay(trial: Trial, stream: bool) -> None:
    first = trial.model.generate(
        PUZZLE, thinking_level="high", thinking_summaries="auto", stream=stream
    )
    if not has_summary(first):
        raise Inconclusive("The model gave no summary to replay")
    expect_answer(follow_up(trial, first, "Double it.", stream=stream), "224")


SCENARIOS = {**both_modes(two_turns), **once(save_and_reload), **both_modes(summary_replay)}
