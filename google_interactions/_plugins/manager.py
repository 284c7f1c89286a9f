"""One client's plugins."""

import inspect
from collections.abc import Collection, Iterable
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, TypeVar

import pluggy

from .._chat.store import Store
from .._dialects.base import Dialect
from .._dialects.interactions import dialect as interactions
from .._errors import PluginError, RequestError, StoreError
from .._records.tools import HostedTool
from . import hooks

K = TypeVar("K")

_REQUIRED = ("audit", "usage")
_HOOK_NAMES = [name for name, item in vars(hooks).items() if hasattr(item, f"{hooks.GROUP}_spec")]


class Plugins:
    def __init__(
        self,
        added: Iterable[object] = (),
        block: Collection[str] = (),
        require: Collection[str] = (),
    ) -> None:
        if isinstance(block, str) or isinstance(require, str):
            raise PluginError("block= and require= take a list of names, not one string")
        self._manager = pluggy.PluginManager(hooks.GROUP)
        self._manager.add_hookspecs(hooks)
        self._manager.register(interactions, "core")
        for entry in _installed():
            if entry.name not in block:
                self._register(entry.name, _load(entry))
        for plugin in added:
            if not self._manager.is_registered(plugin):
                self._register(self._name_for(plugin), plugin)
        for name in (*(name for name in _REQUIRED if name not in block), *require):
            if not self._manager.has_plugin(name):
                raise PluginError(f"The required plugin {name!r} is blocked or not installed")

        self.hook = self._manager.hook
        self.transforms = self._transforms_one_by_one()
        self._dialects: dict[str, Dialect] = self._gather("dialects", Dialect)
        self.hosted_tools: dict[str, HostedTool] = self._gather("hosted_tools", HostedTool)
        self._stores: dict[str, Store] = {}

    def by_name(self) -> dict[str, object]:
        return dict(self._manager.list_name_plugin())

    def first(self, hook: str, kind: type[K], **arguments: object) -> K | None:
        """Return the first answer to a hook, which must be of this kind."""
        answer = getattr(self.hook, hook)(**arguments)
        if answer is None or isinstance(answer, kind):
            return answer
        raise self._misuse(hook, f"a {kind.__name__} or None", answer)

    def dialect(self, name: str) -> Dialect:
        if name not in self._dialects:
            known = ", ".join(sorted(self._dialects))
            raise RequestError(f"Unknown dialect {name!r}. The known ones are: {known}")
        return self._dialects[name]

    def store(self, url: str) -> Store:
        if url not in self._stores:
            store = self.hook.open_store(url=url)
            if store is None:  # The rest of the URL may hold a password.
                raise StoreError(
                    f"No plugin opens storage URLs that start with {url.partition(':')[0]!r}. "
                    "The bundled ones start with sqlite:, sqlalchemy+, redis: and django:"
                )
            self._stores.setdefault(url, store)
        return self._stores[url]

    def _name_for(self, plugin: object) -> str:
        name = getattr(plugin, "__name__", type(plugin).__name__)
        return f"{name}-{id(plugin):x}" if self._manager.has_plugin(name) else name

    def _register(self, name: str, plugin: object) -> None:
        if inspect.isclass(plugin):
            raise PluginError(f"Plugin {name!r} is a class: pass an instance of it")
        if isinstance(plugin, str):
            raise PluginError(f"plugins= takes objects. For an installed one: require=[{plugin!r}]")
        for hook in _HOOK_NAMES:
            method = getattr(plugin, hook, None)
            if method and inspect.isroutine(method) and not hasattr(method, f"{hooks.GROUP}_impl"):
                raise PluginError(f"Plugin {name!r} defines {hook} without @hookimpl")
        try:
            self._manager.register(plugin, name)
        except (pluggy.PluginValidationError, ValueError) as error:
            raise PluginError(f"Plugin {name!r} cannot be registered: {error}") from error
        for caller in self._manager.get_hookcallers(plugin) or ():
            impls = [impl for impl in caller.get_hookimpls() if impl.plugin is plugin]
            if any(inspect.iscoroutinefunction(impl.function) for impl in impls):
                raise PluginError(
                    f"Plugin {name!r} has an async {caller.name}, which would not run"
                )
            if not caller.has_spec() and not all(impl.optionalhook for impl in impls):
                raise PluginError(
                    f"Plugin {name!r} implements an unknown hook, {caller.name!r}. "
                    f"The hooks are: {', '.join(_HOOK_NAMES)}"
                )

    def _gather(self, hook: str, kind: type) -> dict[str, Any]:
        named: dict[str, Any] = {}
        for answer in reversed(getattr(self.hook, hook)()):
            group: list[Any] = list(answer) if isinstance(answer, Iterable) else [None]
            if not all(isinstance(each, kind) for each in group):
                raise self._misuse(hook, f"a list of {kind.__name__} objects", answer)
            named |= {each.name: each for each in group}
        return named

    def _misuse(self, hook: str, expected: str, answer: object) -> PluginError:
        names = [impl.plugin_name for impl in reversed(getattr(self.hook, hook).get_hookimpls())]
        return PluginError(
            f"{hook} must return {expected}, not this {type(answer).__name__}. The plugins that "
            f"implement it are, in the order asked: {', '.join(names)}"
        )

    def _transforms_one_by_one(self) -> list[pluggy.HookCaller]:
        """Return a caller for each plugin: pluggy would give them all the same argument."""
        hook = "transform_request"
        impls = self.hook.transform_request.get_hookimpls()
        plugins = list({id(impl.plugin): impl.plugin for impl in reversed(impls)}.values())
        return [
            self._manager.subset_hook_caller(hook, [other for other in plugins if other is not one])
            for one in plugins
        ]


@cache
def _installed() -> list[EntryPoint]:
    """Bundled plugins come first, because pluggy calls the last one registered first."""
    entries = entry_points(group=hooks.GROUP)
    bundled = {entry.dist for entry in entries if entry.module == "google_interactions_audit"}
    return sorted(entries, key=lambda entry: (entry.dist not in bundled, entry.name))


@cache
def _load(entry: EntryPoint) -> object:
    try:
        return entry.load()
    except Exception as error:
        raise PluginError(
            f"Plugin {entry.name!r} failed to load from {entry.value}: {error!r}. "
            f"To go on without it, give the client block=[{entry.name!r}]"
        ) from error
