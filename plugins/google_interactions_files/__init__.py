"""Google's Files API. Nothing is uploaded unless you call `upload` or add `Uploads()`."""

from .api import delete_file, get_file, list_files
from .file import File
from .plugin import Uploads
from .uploading import upload

__all__ = ["File", "Uploads", "delete_file", "get_file", "list_files", "upload"]
