"""Hints between threads and processes. Any of them may be lost; the database has the truth."""
