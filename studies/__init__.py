"""The two published studies: the comparison of networks, and the diffuser."""
