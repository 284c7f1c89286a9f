"""Python types as JSON Schema, with loaders."""
