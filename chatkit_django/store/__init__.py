"""Appending to a session's log, and reading it and its rows back."""
