"""Frame sources and the camera process.

Import each source from its own module: the camera process must run where only NumPy, pyzmq and pydantic are installed.
"""
