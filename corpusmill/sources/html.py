"""An HTML file is one page."""
