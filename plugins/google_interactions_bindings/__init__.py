"""Named models, from a mapping or a YAML file."""

from .bindings import Binding, Bindings, load_bindings

__all__ = ["Binding", "Bindings", "load_bindings"]
