"""Chat Completions chunks, for the OpenAI adapter of ChatKit."""
