"""What uploads send and hold. Run it as `python benchmarks/files.py`, on Linux.

The emulator runs in this process, and the client in processes of its own.
"""

import os
import subprocess
import sys
import tempfile
from collections import deque
from pathlib import Path

from google_interactions_testing import Emulator

TURNS = 20
PRELUDE = """
import re, sys
from pathlib import Path
from google_interactions import Client, Media
from google_interactions_files import Uploads, upload

def number(file, name):
    return int(re.search(name + r":\\s*(\\d+)", Path("/proc/self", file).read_text())[1])
"""
TURN = """
plugins = [Uploads()] if sys.argv[1] == "uploads" else []
chat = Client(plugins=plugins).model("gemini-3.6-flash").chat(storage=sys.argv[2], id="a")
chat.send([*map(Media.from_path, sys.argv[3:]), "Tell me more."])
print(number("io", "rchar"))
"""
UPLOAD = """
if sys.argv[1] == "upload":
    upload(Client(), sys.argv[2])
else:
    Client(plugins=[Uploads()]).model("gemini-3.6-flash").generate(Media.from_path(sys.argv[2]))
print(number("status", "VmHWM"))
"""


def run(emulator: Emulator, program: str, *arguments: object) -> int:
    command = [sys.executable, "-c", PRELUDE + program, *map(str, arguments)]
    return int(subprocess.check_output(command, env=os.environ | emulator.environment))


def measure_chat(folder: Path, mode: str) -> None:
    (pdf := folder / "report.pdf").write_bytes(os.urandom(10_000_000))
    storage = f"sqlite:///{folder}/{mode}.db"
    with Emulator(default="An answer.") as emulator:
        run(emulator, TURN, mode, storage, pdf)
        read = max(run(emulator, TURN, mode, storage) for _ in range(TURNS - 1))
        sent = sum(len(request.body) for request in emulator.requests)
    print(
        f"{TURNS} turns, {mode}: {sent / 1e6:.2f} MB sent. A later turn's process read at most "
        f"{read / 1e6:.1f} MB from files, Python's own modules included."
    )


def measure_memory(folder: Path, mode: str) -> None:
    with open(video := folder / "talk.mp4", "wb") as file:
        file.truncate(1_000_000_000)
    with Emulator(default="An answer.") as emulator:
        emulator.requests = deque(maxlen=1)
        peak = run(emulator, UPLOAD, mode, video)
    print(f"1 GB through {mode}: the whole process held at most {peak / 1024:.0f} MiB.")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for mode in ("inline", "uploads"):
            measure_chat(Path(folder), mode)
        for mode in ("upload", "Uploads()"):
            measure_memory(Path(folder), mode)


if __name__ == "__main__":
    main()
