"""Tools for developers, which are not installed with the product."""
