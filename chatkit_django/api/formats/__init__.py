"""The wire formats of other clients. Each package decodes `requests` to our commands and has an `encoder` of our events.

Where a client has its own form of history, `messages` gives that, and the encoder builds the same from the same pieces.
"""
