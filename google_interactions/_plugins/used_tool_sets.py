"""Which clients have used a tool set, so that the last one to close can close it."""

from contextlib import ExitStack
from weakref import WeakValueDictionary

from .._records.tool_sets import ToolSet

_open: WeakValueDictionary[int, "UsedToolSets"] = WeakValueDictionary()


class UsedToolSets:
    """One client's sets. The references are weak, so a set made for one request can be freed."""

    def __init__(self) -> None:
        self._sets: WeakValueDictionary[int, ToolSet] = WeakValueDictionary()

    def add(self, tool_set: ToolSet) -> None:
        self._sets[id(tool_set)] = tool_set
        _open[id(self)] = self

    def close(self) -> None:
        """Close each set that no other open client has used, even if closing another fails."""
        _open.pop(id(self), None)
        sets, self._sets = self._sets, WeakValueDictionary()
        # `valuerefs` takes a copy, so other threads may go on adding.
        others = [other for reference in _open.valuerefs() if (other := reference())]
        with ExitStack() as stack:
            for reference in sets.valuerefs():
                each = reference()
                if each is not None and not any(id(each) in other._sets for other in others):
                    stack.callback(each.close)
