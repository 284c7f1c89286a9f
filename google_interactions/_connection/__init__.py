"""HTTP, with limits on time and size. Nothing here knows a provider."""
