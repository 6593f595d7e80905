"""The third stage: deciding each column's type and format, and reading its values."""
