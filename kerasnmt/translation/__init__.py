"""Text in, text out: the graph that `Translator` runs and that an export holds."""
