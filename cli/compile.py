"""`holoflow compile`"""


def compile_engine() -> None:
    """Build the TensorRT engine for this machine's GPU now, so that the first run need not."""
    from ..models import cache_folder, start_tensorrt
    from ..optics import choose_backend

    backend = choose_backend("cuda")
    print(f"Preparing the engine for the {backend.name}", flush=True)
    runtime = start_tensorrt(backend)
    print(f"{runtime.name} agrees with PyTorch. Its engine is in {cache_folder()}")
