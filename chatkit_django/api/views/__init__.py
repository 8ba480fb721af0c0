"""The REST and SSE endpoints of our own wire."""
