"""Runs one scenario."""

from dataclasses import dataclass
from typing import Literal

from google_interactions import AuthenticationError, Client, QuotaError, TransportError

from .trial import Failed, Inconclusive, RequestMonitor, Scenario, Trial

_TIMEOUT = 300


@dataclass(frozen=True)
class Result:
    verdict: Literal["pass", "FAIL", "inconclusive"]
    reason: str
    affects_all_scenarios: bool
    """Whether the key, the quota or the network would fail the other scenarios too."""


def run_scenario(
    scenario: Scenario, model: str, base_url: str, monitor: RequestMonitor, reached: bool
) -> Result:
    """Run a scenario. If an earlier one `reached` the service, a refusal does not stop the rest."""
    verdict: Literal["pass", "FAIL", "inconclusive"] = "pass"
    reason, affects_all_scenarios = "", False
    try:
        with Client(base_url=base_url, timeout=_TIMEOUT, plugins=[monitor]) as client:
            reason = (
                scenario(Trial(client=client, model=client.model(model), monitor=monitor)) or ""
            )
    except Inconclusive as doubt:
        verdict, reason = "inconclusive", str(doubt)
    except Failed as failure:
        verdict, reason = "FAIL", str(failure)
    except Exception as error:  # A crash is a finding too, and must not hide the others.
        verdict, reason = "FAIL", f"{type(error).__name__}: {error}"
        shut_out = isinstance(error, AuthenticationError | QuotaError | TransportError)
        affects_all_scenarios = shut_out and not reached
    # A scenario that expects a refusal may have caught the monitor's own error.
    if monitor.violation:
        verdict, reason = "FAIL", monitor.violation
    return Result(verdict=verdict, reason=reason, affects_all_scenarios=affects_all_scenarios)
