"""Sends a request to another model when the first one is overloaded, failing or out of quota."""

from .plugin import Fallback

__all__ = ["Fallback"]
