"""A model as a folder of files, and what its model.yaml says."""
