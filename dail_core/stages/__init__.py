"""One unit of work, the arithmetic that it runs on, and the key under which its result is kept."""
