"""From a picture of any size to a model's input, and from its boxes back to the picture."""
