"""Models that take and return token ids."""
