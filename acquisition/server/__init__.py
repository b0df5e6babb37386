"""The camera process, which serves frames to a run's stages and to subscribers."""
