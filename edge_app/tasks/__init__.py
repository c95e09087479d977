"""From a model's tensors to typed results."""
