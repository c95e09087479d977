"""What every other part builds on: errors, files, pictures, boxes and child processes."""
