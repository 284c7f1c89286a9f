"""Every public name has the text that an editor and the API page show."""

import ast
import importlib
import inspect
import re
import typing
from functools import cache, cached_property
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MODULES = [
    "google_interactions",
    "google_interactions.dialect_kit",
    "google_interactions.store_kit",
    *sorted(path.parent.name for path in ROOT.glob("plugins/*/__init__.py")),
]


def is_ours(value):
    return getattr(value, "__module__", "").startswith("google_interactions")


def exports(module_name):
    module = importlib.import_module(module_name)
    return {name: getattr(module, name) for name in getattr(module, "__all__", ())}


@cache
def definition(value):
    """Return the syntax tree of a class or function, which has the text under each field too."""
    source = inspect.getsource(value)
    return ast.parse(f"if True:\n{source}" if source[0] == " " else source).body[0]


def node_of(value):
    node = definition(value)
    return node.body[0] if isinstance(node, ast.If) else node


def missing_parameters(function, text):
    """Return the parameters that the text does not name. "Like `x`" refers the reader to `x`."""
    if text.startswith("Like `"):
        return []
    names = inspect.signature(function).parameters.keys() - {"self", "cls"}
    return sorted(name for name in names if not re.search(rf"`{name}`|(?m:^ +{name}:)", text))


def function_gaps(name, function, text):
    if not text:
        return [f"{name} has no docstring"]
    return [f"{name} does not explain {each}" for each in missing_parameters(function, text)]


def option_gaps(options):
    explained = set()
    for each in (options, *bases_of(options)):
        body = node_of(each).body
        for field, following in zip(body, body[1:], strict=False):
            if isinstance(field, ast.AnnAssign) and isinstance(following, ast.Expr):
                explained.add(field.target.id)
    return [
        f"{options.__name__}.{key} has no text"
        for key in options.__annotations__.keys() - explained
    ]


def bases_of(options):
    """A `TypedDict` has no record of its bases in Python 3.11, so they are read from its source."""
    names = vars(inspect.getmodule(options))
    for base in node_of(options).bases:
        parent = names[getattr(base, "value", base).id]
        if typing.is_typeddict(parent):
            yield parent
            yield from bases_of(parent)


def class_gaps(name, cls):
    text = ast.get_docstring(node_of(cls))
    if not text:
        return [f"{name} has no docstring"]
    if typing.is_typeddict(cls):
        return option_gaps(cls)
    gaps = []
    for attribute, member in vars(cls).items():
        is_field = attribute in getattr(cls, "__dataclass_fields__", ())
        if attribute.startswith("_") or is_field or hasattr(member, "google_interactions_impl"):
            continue
        if isinstance(member, property | cached_property):
            if not inspect.getdoc(member):
                gaps.append(f"{name}.{attribute} has no docstring")
        elif inspect.isfunction(function := getattr(member, "__func__", member)):
            gaps += function_gaps(f"{name}.{attribute}", function, inspect.getdoc(function))
    is_written_out = any(getattr(each, "name", "") == "__init__" for each in node_of(cls).body)
    if is_written_out and not re.search(r"Get (one|these) from", text):
        gaps += function_gaps(name, cls.__init__, text)
    return gaps


@pytest.mark.parametrize("module_name", MODULES)
def test_every_public_name_is_documented(module_name):
    gaps = []
    for name, value in exports(module_name).items():
        if inspect.isclass(value) and is_ours(value):
            gaps += class_gaps(name, value)
        elif inspect.isfunction(value):
            gaps += function_gaps(name, value, inspect.getdoc(value))
    assert gaps == []


@pytest.mark.parametrize("module_name", MODULES)
def test_every_package_with_public_names_is_on_the_api_page(module_name):
    listed = re.findall(r"automodule:: (\S+)", (ROOT / "docs/api.rst").read_text())
    assert module_name in listed or not exports(module_name)


def test_a_gap_is_found():
    def bare(first, second):
        """Explains only `first`."""

    assert function_gaps("bare", bare, bare.__doc__) == ["bare does not explain second"]
    assert class_gaps("Sample", Sample) == ["Sample.unexplained has no text"]


class Sample(typing.TypedDict):
    """Options."""

    explained: int
    """Its text."""
    unexplained: int
