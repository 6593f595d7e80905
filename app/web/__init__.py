"""HTTP: the API, the pages and the Open Inference Protocol."""
