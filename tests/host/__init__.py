"""The host project that the tests install the app into. It has a custom user model."""
