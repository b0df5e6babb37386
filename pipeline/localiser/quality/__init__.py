"""Errors, confidence, and the notes on how far to trust a frame."""
