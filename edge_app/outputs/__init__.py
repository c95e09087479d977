"""Where results go. To add an output, subclass Output and list its opener in `registry`."""
