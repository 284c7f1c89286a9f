"""From what the caller wrote to audited bytes. Nothing here does I/O."""
