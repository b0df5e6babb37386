"""NumPy on the CPU or CuPy on a GPU, with CUDA graphs and kernels."""
