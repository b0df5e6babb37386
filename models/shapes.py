"""The shapes of the network's inputs."""

BLOCK = (13, 7, 7)  # voxels in z, y and x around a maximum: a focus with its first side lobes
CORE = (5, 5, 5)
CONTEXT = 6  # numbers that say where the maximum is and what to expect there
