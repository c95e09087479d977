"""From labelled pictures to training samples."""
