"""Metrics against labelled pictures, and charts of them."""
