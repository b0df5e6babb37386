"""Real cameras, and the driver that keeps one streaming."""
