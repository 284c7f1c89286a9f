"""The `google-interactions` command.

Each command imports the plugins that it uses only when it runs.
"""

import sys
from importlib.util import find_spec

__all__ = ["main"]


def main() -> None:
    """Run the command line, and exit."""
    if not (find_spec("click") and find_spec("rich")):
        sys.exit("The command line needs its extra: pip install 'google-interactions[cli]'")
    try:
        from .group import run

        run()
    except KeyboardInterrupt:  # Ctrl-C arrived during the imports.
        sys.exit(130)
