"""Finds the installed plugins, and checks each one before registering it."""

import inspect
from collections.abc import Collection, Sequence
from functools import cache
from importlib.metadata import EntryPoint, entry_points

import pluggy

from .._errors import PluginError
from . import core, hooks

_DISTRIBUTION = "google-interactions"
_MAY_YIELD = ("wrap_request", "dialects", "hosted_tools")
_HOOK_NAMES = [name for name, item in vars(hooks).items() if hasattr(item, f"{hooks.GROUP}_spec")]


def load_plugins(added: Sequence[object], block: frozenset[str]) -> pluggy.PluginManager:
    """Return a plugin manager. Managers never change, so clients that add no plugin share one."""
    if not added:
        return _shared_manager(block)
    replaced = [getattr(plugin, "replaces", None) for plugin in added]
    replaced = [name if isinstance(name, str) else None for name in replaced]
    _check_installed({name for name in replaced if name}, "replaces")
    manager = _new_manager(block.union(filter(None, replaced)))
    for plugin, name in zip(added, replaced, strict=True):
        if not manager.is_registered(plugin):
            name = name or str(getattr(plugin, "__name__", type(plugin).__name__))
            unique = f"{name}-{id(plugin):x}" if manager.has_plugin(name) else name
            _register(manager, unique, plugin)
    return manager


def _check_installed(names: Collection[str], setting: str) -> None:
    installed = sorted(entry.name for entry in _installed())
    for name in names:
        if name not in installed:
            raise PluginError(
                f"{setting} names {name!r}, which is not an installed plugin. "
                f"The installed ones are: {', '.join(installed)}"
            )


def _new_manager(block: frozenset[str]) -> pluggy.PluginManager:
    _check_installed(block, "block")
    manager = pluggy.PluginManager(hooks.GROUP)
    manager.add_hookspecs(hooks)
    manager.register(core, "core")
    for entry in _installed():
        if entry.name not in block:
            _register(manager, entry.name, _load(entry))
    return manager


_shared_manager = cache(_new_manager)  # Building one costs as much as several calls.


def _register(manager: pluggy.PluginManager, name: str, plugin: object) -> None:
    if inspect.isclass(plugin):
        raise PluginError(f"Plugin {name!r} is a class: pass an instance of it")
    if isinstance(plugin, str):
        raise PluginError(f"plugins= takes objects. For an installed one: require=[{plugin!r}]")
    for hook in _HOOK_NAMES:
        method = getattr(plugin, hook, None)
        if method and inspect.isroutine(method) and not hasattr(method, f"{hooks.GROUP}_impl"):
            raise PluginError(f"Plugin {name!r} defines {hook} without @hookimpl")
    try:
        manager.register(plugin, name)
    except (pluggy.PluginValidationError, ValueError) as error:
        raise PluginError(f"Plugin {name!r} cannot be registered: {error}") from error
    for caller in manager.get_hookcallers(plugin) or ():
        impls = [impl for impl in caller.get_hookimpls() if impl.plugin is plugin]
        functions = [impl.function for impl in impls if not (impl.wrapper or impl.hookwrapper)]
        if any(inspect.iscoroutinefunction(f) or inspect.isasyncgenfunction(f) for f in functions):
            raise PluginError(f"Plugin {name!r} has an async {caller.name}, which would not run")
        if caller.name not in _MAY_YIELD and any(map(inspect.isgeneratorfunction, functions)):
            raise PluginError(f"Plugin {name!r} yields in {caller.name}, which would not run")
        if not caller.has_spec() and not all(impl.optionalhook for impl in impls):
            raise PluginError(
                f"Plugin {name!r} implements an unknown hook, {caller.name!r}. "
                f"The hooks are: {', '.join(_HOOK_NAMES)}"
            )


@cache
def _installed() -> list[EntryPoint]:
    """Return the entry points, bundled ones first: pluggy calls the last registered first."""
    entries = entry_points(group=hooks.GROUP)
    owners = {entry.dist for entry in entries}
    bundled = {owner for owner in owners if owner and owner.name == _DISTRIBUTION}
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
