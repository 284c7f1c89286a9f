"""One request: its modes, limits, sampling, thinking and usage."""

import asyncio
import json
import tempfile
from pathlib import Path

from google_interactions import APIError, QuotaError
from google_interactions_bindings import load_bindings

from ..trial import (
    Failed,
    Inconclusive,
    Trial,
    both_modes,
    expect,
    expect_answer,
    expect_usage,
    has_summary,
    once,
    variants,
)

CAPITAL = "What is the capital of Norway? Answer in one word."
PUZZLE = "What is the sum of the primes between 10 and 30? Work it out, then give only the number."


def reply(trial: Trial, stream: bool) -> None:
    expect_answer(trial.model.generate(CAPITAL, stream=stream), "Oslo")


def live_text(trial: Trial) -> None:
    with trial.model.stream("Repeat exactly: Blåbærsyltetøy 🫐 på skiva") as stream:
        shown = "".join(stream.iter_text())
        whole = stream.reply()
    expect_answer(whole, "Blåbærsyltetøy", "🫐")
    expect(shown == whole.text, "The pieces do not add up to the reply's text")


def token_limit(trial: Trial, stream: bool) -> None:
    cut = trial.model.generate("Write a long essay on tides.", max_output_tokens=20, stream=stream)
    expect(cut.status == "incomplete", f"The status is {cut.status}")


def stop_sequence(trial: Trial) -> None:
    prompt = "Repeat exactly: alpha beta gamma delta"
    stopped = trial.model.generate(prompt, stop_sequences=["gamma"])
    expect_answer(stopped, "beta")
    overran = "gamma" in stopped.text or "delta" in stopped.text
    expect(not overran, "The answer does not end before the stop sequence")


def sampling(trial: Trial) -> None:
    expect_answer(trial.model.generate(CAPITAL, temperature=0, top_p=0.9, seed=7), "Oslo")


def thinking_level(trial: Trial, level: str) -> str | None:
    if level in (trial.model.profile.thinking_levels or [level]):
        expect_answer(trial.model.generate(CAPITAL, thinking_level=level), "Oslo")
        return None
    other = "gemini-4-hydrogen" if level == "xhigh" else "gemini-3.6-flash"
    remark = f"Tried on {other}, as the model lacks this level"
    try:
        expect_answer(trial.client.model(other).generate(CAPITAL, thinking_level=level), "Oslo")
    except (APIError, Failed) as error:
        out_of_reach = isinstance(error, QuotaError) or (
            isinstance(error, APIError) and error.status_code in (403, 404)
        )
        raise (Inconclusive if out_of_reach else Failed)(f"{remark}: {error}") from error
    return remark


def summaries_auto(trial: Trial, stream: bool) -> None:
    solved = trial.model.generate(
        PUZZLE, thinking_level="high", thinking_summaries="auto", stream=stream
    )
    expect_answer(solved, "112")
    if not has_summary(solved):
        raise Inconclusive("The model gave no summary")


def summaries_none(trial: Trial) -> None:
    solved = trial.model.generate(PUZZLE, thinking_level="high", thinking_summaries="none")
    expect_answer(solved, "112")
    expect(not has_summary(solved), "A summary came all the same")


def usage_arithmetic(trial: Trial, stream: bool) -> None:
    usage = expect_usage(trial.model.generate(PUZZLE, thinking_level="high", stream=stream))
    if not usage.thought_tokens:
        raise Inconclusive("The model spent no tokens on thinking")


def yaml_binding_with_agenerate(trial: Trial) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "models.yaml")
        path.write_text(
            f"quick:\n  model: {json.dumps(trial.model.name)}\n"
            f"  base_url: {json.dumps(trial.client.base_url)}\n"
            "  options:\n    system_instruction: End every answer with the word PLUM.\n"
        )
        model = load_bindings(path)["quick"].model(plugins=[trial.monitor])
    expect_answer(asyncio.run(model.agenerate("What is the capital of Norway?")), "Oslo", "PLUM")


SCENARIOS = {
    **both_modes(reply),
    **both_modes(token_limit),
    **once(live_text, stop_sequence, sampling),
    **variants(thinking_level, **{x: x for x in ("minimal", "low", "medium", "high", "xhigh")}),
    **both_modes(summaries_auto),
    **once(summaries_none),
    **both_modes(usage_arithmetic),
    **once(yaml_binding_with_agenerate),
}
