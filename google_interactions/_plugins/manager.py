"""One client's plugins."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeVar

import pluggy

from .._dialects.base import Dialect
from .._errors import PluginError, RequestError, StoreError
from .._records.tools import HostedTool, TypeSchema
from .._stores.store import Store
from .loading import load_plugins
from .used_tool_sets import UsedToolSets

K = TypeVar("K")

_REQUIRED = ("audit", "usage")


class Plugins:
    def __init__(
        self,
        added: Iterable[object] = (),
        block: Collection[str] = (),
        require: Collection[str] = (),
    ) -> None:
        if isinstance(block, str) or isinstance(require, str):
            raise PluginError("block= and require= take a list of names, not one string")
        self._added, self._block = list(added), frozenset(block)
        self._manager = load_plugins(self._added, self._block)
        for name in (*(name for name in _REQUIRED if name not in block), *require):
            if not self._manager.has_plugin(name):
                raise PluginError(f"The required plugin {name!r} is blocked or not installed")

        self.hook = self._manager.hook
        self._callers: dict[str, list[pluggy.HookCaller]] = {}
        self._dialects: dict[str, Dialect] = self._gather("dialects", Dialect)
        self.hosted_tools: dict[str, HostedTool] = self._gather("hosted_tools", HostedTool)
        self._stores: dict[str, Store] = {}
        self.tool_sets = UsedToolSets()

    def extended(self, added: Iterable[object]) -> "Plugins":
        """Return these plugins and more. The stores and tool sets that are open are shared."""
        more = Plugins([*self._added, *added], self._block)
        more._stores, more.tool_sets = self._stores, self.tool_sets
        return more

    def close(self) -> None:
        self.tool_sets.close()

    def by_name(self) -> dict[str, object]:
        return dict(self._manager.list_name_plugin())

    def implements(self, hook: str) -> bool:
        return bool(self.one_by_one(hook))

    def implementing(self, hook: str) -> list[object]:
        """Return the plugins that implement a hook, in the order of calling."""
        impls = getattr(self.hook, hook).get_hookimpls()
        return list({id(impl.plugin): impl.plugin for impl in reversed(impls)}.values())

    def one_by_one(self, hook: str) -> list[pluggy.HookCaller]:
        """Return a caller for each plugin that implements a hook, in the order of calling."""
        if hook not in self._callers:
            plugins = self.implementing(hook)
            self._callers[hook] = [
                self._manager.subset_hook_caller(
                    hook, [each for each in plugins if each is not one]
                )
                if len(plugins) > 1
                else getattr(self.hook, hook)
                for one in plugins
            ]
        return self._callers[hook]

    def first(self, hook: str, kind: type[K], **arguments: object) -> K | None:
        """Return the first answer to a hook, or raise `PluginError` if it is not of type `kind`."""
        answer = getattr(self.hook, hook)(**arguments)
        if answer is None or isinstance(answer, kind):
            return answer
        raise self._misuse(hook, f"a {kind.__name__} or None", answer)

    def describe(self, annotation: object, without: object = None) -> TypeSchema | None:
        """Return the first answer to `schema_for`, from every plugin but `without`."""
        caller = self.hook.schema_for
        if without is not None:
            caller = self._manager.subset_hook_caller("schema_for", [without])
        answer = caller(annotation=annotation, describe=self.describe)
        if answer is None or isinstance(answer, TypeSchema):
            return answer
        raise self._misuse("schema_for", "a TypeSchema or None", answer)

    def dialect(self, name: str) -> Dialect:
        if name not in self._dialects:
            known = ", ".join(sorted(self._dialects))
            raise RequestError(f"Unknown dialect {name!r}. The known ones are: {known}")
        return self._dialects[name]

    def declares_function(self, declaration: Mapping[str, Any]) -> bool:
        return any(dialect.declares_function(declaration) for dialect in self._dialects.values())

    @property
    def needs_google_key(self) -> bool:
        """Whether no request could be authenticated without the client's own key."""
        google_only = all(dialect.uses_google_key for dialect in self._dialects.values())
        return google_only and not self.implements("credential")

    def store(self, url: str) -> Store:
        if url not in self._stores:
            store = self.hook.open_store(url=url)
            # The error names only the scheme, since the rest of the URL may hold a password.
            if store is None:
                raise StoreError(
                    f"No plugin opens storage URLs that start with {url.partition(':')[0]!r}. "
                    f"The plugins that open stores are: {self._implementers('open_store')}"
                )
            self._stores.setdefault(url, store)
        return self._stores[url]

    def _gather(self, hook: str, kind: type) -> dict[str, Any]:
        named: dict[str, Any] = {}
        for answer in reversed(getattr(self.hook, hook)()):
            group: list[Any] = list(answer) if isinstance(answer, Iterable) else [None]
            if not all(isinstance(each, kind) for each in group):
                raise self._misuse(hook, f"a list of {kind.__name__} objects", answer)
            named |= {each.name: each for each in group}
        return named

    def _implementers(self, hook: str) -> str:
        impls = reversed(getattr(self.hook, hook).get_hookimpls())
        return ", ".join(impl.plugin_name for impl in impls)

    def _misuse(self, hook: str, expected: str, answer: object) -> PluginError:
        return PluginError(
            f"{hook} must return {expected}, not this {type(answer).__name__}. The plugins that "
            f"implement it are, in the order asked: {self._implementers(hook)}"
        )
