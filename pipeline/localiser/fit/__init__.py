"""The fit of the forward model to a hologram."""
