"""The interfaces that a store implements, and the format of the entries that it keeps."""
