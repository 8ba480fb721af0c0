"""Executing runs. `embedded` and `service` are light; the other modules import bumblehive, which takes seconds."""
