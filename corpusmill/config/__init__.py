"""Every parameter, declared once with its type, default, range and meaning. One file to a section."""
