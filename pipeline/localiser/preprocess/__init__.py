"""From raw frames to flat-fielded ones."""
