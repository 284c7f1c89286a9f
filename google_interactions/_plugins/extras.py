"""Optional libraries."""

import importlib
from types import ModuleType

from .._errors import PluginError


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional library.

    Args:
        module: The module to import.
        extra: The extra of google-interactions that installs it.

    Raises:
        PluginError: The import failed. The message says what to install.
    """
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise PluginError(
            f"This needs {module}, which cannot be imported ({error}). "
            f"Install the extra: google-interactions[{extra}]"
        ) from error
