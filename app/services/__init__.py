"""The use cases. The API, the pages and the command line all call these."""
