"""A YAML file as plain data."""

import os
from collections import deque
from typing import Any

from google_interactions import RequestError, import_extra

_MAX_BYTES = 2**20
_MAX_VALUES = 100_000


def read_yaml(path: str | os.PathLike[str]) -> object:
    yaml = import_extra("yaml", "yaml")
    try:
        with open(os.path.expanduser(path), "rb") as file:
            data = file.read(_MAX_BYTES + 1)
        if len(data) > _MAX_BYTES:
            raise ValueError("it is larger than 1 MiB")
        _check_nodes(yaml.compose(data, yaml.SafeLoader))
        return yaml.safe_load(data)
    # The error's own text quotes the line, which may hold a key.
    except yaml.MarkedYAMLError as error:
        cause = ", ".join(filter(None, [error.context, error.problem]))
        cause += f" ({_position(error.problem_mark)})"
    except OSError as error:
        cause = str(error.strerror)
    except RecursionError:
        cause = "it is nested too deeply"
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        cause = " ".join(str(error).split())  # The last three come from tags such as !!int.
    raise RequestError(f"The bindings file {os.fspath(path)!r:.200} cannot be read: {cause}")


def _check_nodes(root: Any) -> None:
    """Refuse repeated keys, of which PyYAML would keep the last, and endless aliases."""
    if root is None:
        raise ValueError("it is empty")
    waiting, count = deque([(root, "")]), 0
    while waiting:
        node, path = waiting.popleft()
        if node.id == "scalar":
            continue
        if (count := count + len(node.value)) > _MAX_VALUES:
            raise ValueError(f"with its aliases expanded, it has over {_MAX_VALUES:,} values")
        if node.id == "sequence":
            waiting += [(item, path) for item in node.value]
            continue
        seen = set()
        for key, value in node.value:
            if key.id != "scalar":
                raise ValueError(f"a key must be text ({_position(key.start_mark)})")
            inner = f"{path}.{key.value}"[:200]
            if key.value in seen:
                raise ValueError(f"{inner[1:]} is given twice ({_position(key.start_mark)})")
            seen.add(key.value)
            waiting.append((value, inner))


def _position(mark: Any) -> str:
    return f"line {mark.line + 1}, column {mark.column + 1}"
