"""HTTP and the WebSocket: parse, call a command or a query, encode."""
