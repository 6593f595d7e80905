"""The first stage: from a file's bytes to rows of cells, with one module for each format."""
