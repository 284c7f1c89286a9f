"""What the core asks of a store, and the envelope of the bytes that it gives one."""
