"""The wire formats of other clients, a package for each.

In each, `requests` decodes to our commands, `messages` reads history, `encoder` encodes events, and `views` joins them.
"""
