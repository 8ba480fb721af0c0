"""Template tags: `{% load chatkit %}`."""
