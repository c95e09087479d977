"""The networks. Each takes uint8 BGR pictures as [batch, height, width, 3]."""
