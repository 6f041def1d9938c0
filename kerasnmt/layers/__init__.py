"""The layers of the Transformer."""
