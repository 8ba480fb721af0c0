"""Log records and spans. Both name sessions and runs, and neither holds what a user, a model or a tool said."""
