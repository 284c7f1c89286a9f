"""Translation between the records and a wire format. Nothing here does I/O."""
