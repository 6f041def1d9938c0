"""Text files and tokenizers."""
