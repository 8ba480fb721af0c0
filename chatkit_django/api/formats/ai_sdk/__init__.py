"""The UI message stream of the Vercel AI SDK, majors 5 to 7."""
