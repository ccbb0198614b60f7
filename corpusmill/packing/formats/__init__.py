"""What trainers read. One file to a format, named as in `pack.format`."""
