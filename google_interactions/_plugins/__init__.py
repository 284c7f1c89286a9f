"""The hooks, and the manager that loads their implementations."""
