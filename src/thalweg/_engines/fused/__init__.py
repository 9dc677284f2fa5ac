"""The fused engine: float32 kernels that run many batches per call."""
