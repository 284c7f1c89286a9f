"""CPU time, of a function or of a whole command."""

import compileall
import resource
import subprocess
import time
from pathlib import Path


def cpu_ms(work, seconds: float = 0.25) -> float:
    """Repeat the work for about this long by the clock, and return the mean CPU time."""
    start, end, calls = time.process_time(), time.monotonic() + seconds, 0
    while not calls or time.monotonic() < end:
        work()
        calls += 1
    return 1000 * (time.process_time() - start) / calls


def command_cpu_ms(command: list[str], **options) -> tuple[float, str]:
    """Return the time and the output."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    output = subprocess.check_output(command, text=True, stdin=subprocess.DEVNULL, **options)
    return 1000 * (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before), output


def compile_sources() -> None:
    """An installed package has its bytecode, so a checkout must not be timed without it."""
    for folder in ("google_interactions", "plugins"):
        compileall.compile_dir(Path(__file__).parent.parent / folder, quiet=1)
