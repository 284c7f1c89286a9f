"""What a plugin needs in order to write an indexed store."""

from ._records.attachments import Attachment
from ._stores.entries import Entry, IndexKey, index_key
from ._stores.indexed import Excerpt, IndexedStore, Listing

__all__ = ["Attachment", "Entry", "Excerpt", "IndexKey", "IndexedStore", "Listing", "index_key"]
