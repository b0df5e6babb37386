"""The shapes of the network's inputs."""

BLOCK = (13, 7, 7)  # voxels in z, y and x around a maximum: a focus with its first side lobes
CORE = (5, 5, 5)
CONTEXT = 7  # numbers that say where the maximum is, what to expect there, and last how much has been taken out
ANSWERS = 4  # the logit that it is a particle, and the particle's offset along z, y and x
BATCH = 2048  # the most blocks that the network reads at once
GATE_SIDE = 128  # the gate reads at most this many samples across the middle of the hologram

LARGEST = {"blocks": (BATCH, 2, *BLOCK), "context": (BATCH, CONTEXT), "hologram": (GATE_SIDE, GATE_SIDE)}
SMALLEST_HOLOGRAM = (4, 4)  # the gate halves it twice
