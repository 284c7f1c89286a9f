"""What a directory's requests have cost, and whether another fits under a cap."""

from decimal import Decimal

from .logs import Record


class Spending:
    def __init__(self) -> None:
        self.input_tokens = self.output_tokens = 0
        self.cost: Decimal | None = Decimal()
        self.lost_requests = 0
        """Those that ended without a reply to price. Google may have billed them."""
        self._dearest = Decimal()

    def add(self, record: Record) -> None:
        self.lost_requests += record["lost_requests"]
        if usage := record["usage"]:
            self.input_tokens += usage["input_tokens"]
            self.output_tokens += usage["output_tokens"]
        if self.cost is None or record["cost"] is None:
            self.cost = None
        else:
            cost = Decimal(record["cost"])
            self.cost, self._dearest = self.cost + cost, max(self._dearest, cost)

    def allows_another(self, cap: Decimal, in_flight: int) -> bool:
        """Reckon all that has no price as the dearest row. Until there is one, go one by one."""
        if self.cost is None or self.cost >= cap:
            return False
        if not self._dearest:
            return not in_flight
        return self.cost + (self.lost_requests + in_flight + 1) * self._dearest <= cap
