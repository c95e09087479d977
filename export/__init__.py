"""Turns a checkpoint into a bundle, and proves that every runtime computes the same from it."""

import train  # noqa: F401  (It sets the environment that MindSpore must load with.)
