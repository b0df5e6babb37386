"""The diffuser study: how much ballistic light a learned reconstruction needs."""
