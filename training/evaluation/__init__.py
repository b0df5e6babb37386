"""Scores of networks and of tables, against simulated truth."""
