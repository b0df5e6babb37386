"""Frames that were taken earlier: images, stacks, videos, arrays and recordings."""
