"""Long jobs, in chunks that workers share and that a stopped job keeps."""
