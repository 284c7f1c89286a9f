"""Runs one scenario."""

from dataclasses import dataclass
from typing import Literal

from google_interactions import AuthenticationError, Client, QuotaError, TransportError

from .trial import Failed, Inconclusive, Scenario, Trial, Witness

_TIMEOUT = 300


@dataclass(frozen=True)
class Result:
    verdict: Literal["pass", "FAIL", "inconclusive"]
    reason: str
    hopeless: bool
    """Whether the key, the quota or the network would fail the other scenarios too."""


def run_scenario(
    scenario: Scenario, model: str, base_url: str, witness: Witness, reached: bool
) -> Result:
    """Once the service has been `reached`, a refusal may concern this scenario alone."""
    verdict: Literal["pass", "FAIL", "inconclusive"] = "pass"
    reason, hopeless = "", False
    try:
        with Client(base_url=base_url, timeout=_TIMEOUT, plugins=[witness]) as client:
            reason = scenario(Trial(client, client.model(model), witness)) or ""
    except Inconclusive as doubt:
        verdict, reason = "inconclusive", str(doubt)
    except Failed as failure:
        verdict, reason = "FAIL", str(failure)
    except Exception as error:  # A crash is a finding too, and must not hide the others.
        verdict, reason = "FAIL", f"{type(error).__name__}: {error}"
        shut_out = isinstance(error, AuthenticationError | QuotaError | TransportError)
        hopeless = shut_out and not reached
    if witness.violation:  # A scenario that expects a refusal may have caught the witness's own.
        verdict, reason = "FAIL", witness.violation
    return Result(verdict, reason, hopeless)
