"""Beam search over any step function."""
