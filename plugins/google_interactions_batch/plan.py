"""What a run would do, and an estimate of what it would cost."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from google_interactions import Request
from google_interactions_cost import PlannedRequest

from .checking import BadRow
from .directory import ResultDirectory
from .prompts import Prompt

_ASSUMED_OUTPUT_TOKENS = 1000


@dataclass(frozen=True)
class Estimate:
    """A rough forecast for the rows that a run would send, made without any request."""

    input_tokens: int
    output_tokens: int
    cost: Decimal | None
    """US dollars at list prices, or None if the model's price is unknown."""
    assumptions: Sequence[str]
    """The assumptions behind the figures, as sentences."""


@dataclass(frozen=True)
class Plan:
    """What a run would do."""

    total: int
    """The rows of the input."""
    finished: int
    """The rows that have a result and would not be sent again."""
    to_send: int
    first: Prompt | None
    """The first prompt that the run would send."""
    bad_rows: Sequence[BadRow]
    """The rows that `skip_bad_rows` would record as failures."""
    estimate: Estimate


class Estimator:
    def __init__(self, request: Request, directory: ResultDirectory) -> None:
        self._request, self._directory = request, directory
        # A rate may depend on a request's size, so rows are priced in groups of similar size.
        self._sizes: defaultdict[int, list[int]] = defaultdict(list)

    def add_row(self, input_tokens: int) -> None:
        self._sizes[input_tokens.bit_length()].append(input_tokens)

    def estimate(self) -> Estimate:
        each, basis = self._output_tokens_per_row()
        tier = self._request.settings.get("service_tier")
        assumptions = [
            "Input counts as one token for every four bytes of a request, and 1,000 for each "
            "attached file. A long document or recording has many more.",
            f"Each answer has {each:,} tokens with its thinking, {basis}.",
            f"Each row takes one request, at the list price of {self._request.model}"
            + (f" on the {tier} tier." if tier else "."),
        ]
        if self._request.tools:
            assumptions.append("Further rounds and fees for tools are not included.")
        groups = self._sizes.values()
        costs = [self._cost(group, each) for group in groups]
        return Estimate(
            input_tokens=sum(map(sum, groups)),
            output_tokens=each * sum(map(len, groups)),
            cost=None if None in costs else sum(filter(None, costs), Decimal()),
            assumptions=assumptions,
        )

    def _output_tokens_per_row(self) -> tuple[int, str]:
        results, limit = (
            len(self._directory.answered),
            self._request.settings.get("max_output_tokens"),
        )
        if self._directory.answer_tokens:
            mean = round(self._directory.answer_tokens / results)
            return mean, f"which is the mean of the {results:,} results so far"
        if limit and limit <= _ASSUMED_OUTPUT_TOKENS:
            return limit, "which is the token limit"
        return _ASSUMED_OUTPUT_TOKENS, "which is a guess. Send a few rows first to measure it"

    def _cost(self, input_sizes: list[int], output_tokens: int) -> Decimal | None:
        typical = PlannedRequest(
            model=self._request.model,
            service_tier=self._request.settings.get("service_tier"),
            input_tokens=round(sum(input_sizes) / len(input_sizes)),
            max_output_tokens=None,
        )
        cost = typical.price(output_tokens=output_tokens)
        return None if cost is None else cost * len(input_sizes)
