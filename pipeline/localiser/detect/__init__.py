"""Proposals for where particles are, from refocused volumes."""
