"""Times cases at two sizes, to show what grows faster than its job.

A case takes the server's address and a size. It returns the work, and what the work must return.
"""

import statistics

from tables import figure, print_heading, print_row
from timing import cpu_ms

ROUNDS = 5


def print_columns() -> None:
    print_heading("Work", "Size", "At that size", "At ten times the size")


def print_case(label: str, size: int, unit: str, url: str, case, variant=None) -> None:
    """Print one row of CPU times. Those of a variant of the case go in brackets."""
    cells = list(map(figure, median_times(case, url, [size, 10 * size])))
    if variant:
        others = median_times(variant, url, [size, 10 * size])
        cells = [f"{cell} ({figure(other)})" for cell, other in zip(cells, others, strict=True)]
    print_row(label, f"{size / 1e6:g} MB" if unit == "bytes" else f"{size:,} {unit}", *cells)


def median_times(case, url: str, sizes: list) -> list[float]:
    works = [case(url, size) for size in sizes]
    for work, expected in works:
        result = work()
        assert result == expected, f"{result!r:.200} is not {expected!r:.200}"
    rounds = [[cpu_ms(work, 0.04) for work, _ in works] for _ in range(ROUNDS)]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]
