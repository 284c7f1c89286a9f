"""How far a batch has come."""

from dataclasses import dataclass
from decimal import Decimal


@dataclass(frozen=True)
class Summary:
    """The state of a result directory. Rows, tokens and cost include earlier runs."""

    total: int
    """The rows of the input."""
    completed: int
    incomplete: int
    """Rows whose answer was cut short. They are sent again only under a higher token limit."""
    failed: int
    input_tokens: int
    output_tokens: int
    cost: Decimal | None
    """US dollars, failed rows included. None if the price of any reply is unknown."""
    lost_requests: int
    """Requests that ended without a whole reply. Google may bill them, but `cost` omits them."""
    lost_cost: Decimal
    """The US dollars that a spending cap counts for the lost requests."""
    planned: int
    """The rows that this run set out to send."""
    sent: int
    """How many of the planned rows have ended."""
    seconds: float
    waiting: str | None
    """What the run is waiting for, other than its next rows."""
    stopped: str | None
    """Why the run ended early."""

    @property
    def remaining(self) -> int:
        """The rows with neither a result nor a failure."""
        return self.total - self.completed - self.incomplete - self.failed

    @property
    def ok(self) -> bool:
        """Whether the run reached its end, and no row failed or was cut short."""
        return not (self.stopped or self.failed or self.incomplete)
