"""When to trust a prediction: what a model stores of its held-out and training rows, and its use."""
