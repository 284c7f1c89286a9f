"""Prints figures as the tables of docs/performance.rst, ready to paste."""


def print_heading(*columns: str) -> None:
    print(f"\n.. csv-table::\n   :header: {_line(columns)}\n", flush=True)


def print_row(*cells: str | float) -> None:
    print(f"   {_line(cells)}", flush=True)


def figure(value: float) -> str:
    """Return a number with about three significant digits."""
    if isinstance(value, int) or value >= 99.95:
        return f"{value:,.0f}"
    return f"{value:.1f}" if value >= 9.995 else f"{value:.2f}"


def pair(small: float, large: float) -> str:
    """Return one cell for the figures at two sizes."""
    return f"{figure(small)} / {figure(large)}"


def _line(cells) -> str:
    texts = (cell if isinstance(cell, str) else figure(cell) for cell in cells)
    return ", ".join(f'"{text}"' if "," in text else text for text in texts)
