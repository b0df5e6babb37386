"""Offline: simulated data sets, training, evaluation and the published studies."""
