"""Estimates of what the rig file leaves out."""
