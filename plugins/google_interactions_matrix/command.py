"""The command: its arguments, its table and its exit status."""

import argparse
import re
import sys
from collections import Counter
from collections.abc import Sequence

from google_interactions import Client, RequestError

from .runner import Result, run_scenario
from .scenarios import SCENARIOS
from .trial import RequestMonitor

_VERSIONS = ("v1beta", "v1")
_VERSION_SEGMENT = re.compile(r"(?<=/)v1(beta)?$")
_NAME_WIDTH = max(map(len, SCENARIOS))


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the scenarios that the command-line `arguments` select.

    Returns:
        The exit status: 0 if no scenario failed, 1 if one did, and 2 if none could run.
    """
    parser = argparse.ArgumentParser(
        "python -m google_interactions_matrix",
        description="Check the client against the service. It spends tokens on your key.",
    )
    parser.add_argument("prefixes", nargs="*", help="run only the scenarios whose names start so")
    parser.add_argument("--model", default="gemini-3.6-flash", help="default: %(default)s")
    parser.add_argument("--api-version", choices=_VERSIONS, help="default: both")
    parser.add_argument("--list", action="store_true", help="name the scenarios, and run none")
    given = parser.parse_args(arguments)
    for prefix in given.prefixes:
        if not any(name.startswith(prefix) for name in SCENARIOS):
            parser.error(f"no scenario starts with {prefix!r}; --list names them")
    names = [name for name in SCENARIOS if name.startswith(tuple(given.prefixes) or "")]
    if given.list:
        print(*names, sep="\n")
        return 0
    try:
        addresses = _addresses([given.api_version] if given.api_version else _VERSIONS)
    except RequestError as error:
        print(f"The matrix calls the real service, and cannot start. {error}", file=sys.stderr)
        return 2
    return _run(names, given.model, addresses)


def _addresses(versions: Sequence[str]) -> dict[str, str]:
    with Client() as client:
        if not _VERSION_SEGMENT.search(client.base_url):
            raise RequestError("GOOGLE_GEMINI_BASE_URL must be bare, or end in /v1 or /v1beta")
        return {version: _VERSION_SEGMENT.sub(version, client.base_url) for version in versions}


def _run(names: Sequence[str], model: str, addresses: dict[str, str]) -> int:
    print(f"{model} at {' and '.join(addresses.values())}\n")
    _print_row("scenario", "version", "result", "tokens")
    plan = [(name, version) for name in names for version in addresses]
    results: list[Result] = []
    # An interrupted scenario has no result, but its tokens still count.
    monitors: list[RequestMonitor] = []
    try:
        for name, version in plan:
            reached = any(each.tokens for each in monitors)
            monitors.append(monitor := RequestMonitor())
            result = run_scenario(SCENARIOS[name], model, addresses[version], monitor, reached)
            results.append(result)
            _print_row(name, version, result.verdict, f"{monitor.tokens:,}", result.reason)
            if result.affects_all_scenarios:
                print("Stopped: the rest would fail in the same way.")
                break
    except KeyboardInterrupt:
        print("Interrupted.")
    verdicts, left = Counter(result.verdict for result in results), len(plan) - len(results)
    print(
        f"\n{verdicts['pass']} passed, {verdicts['FAIL']} failed, "
        f"{verdicts['inconclusive']} inconclusive, {left} not run.\n"
        f"{sum(len(each.bodies) for each in monitors):,} requests, each checked for store: false "
        f"and no stateful field, spent {sum(each.tokens for each in monitors):,} tokens."
    )
    return 1 if verdicts["FAIL"] or left else 0


def _print_row(name: str, version: str, verdict: str, tokens: str, reason: str = "") -> None:
    escaped = reason.encode("unicode_escape").decode()  # It quotes the model and the service.
    row = f"{name:{_NAME_WIDTH}}  {version:7}  {verdict:12}  {tokens:>7}  {escaped:.300}"
    print(row.rstrip(), flush=True)
