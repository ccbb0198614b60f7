"""Reading raw files into records. One file to a format, each listed in kinds.py."""
