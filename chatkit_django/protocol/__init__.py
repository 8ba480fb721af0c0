"""What travels on the wire: shapes, requests, events and the fold."""
