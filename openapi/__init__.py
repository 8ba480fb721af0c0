"""Generates chatkit_django/api/openapi.json. It is not in the wheel, so no site needs drf-spectacular."""
