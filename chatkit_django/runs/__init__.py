"""A run's life, written once for the web process and the worker. Most functions here take the session's Log."""
