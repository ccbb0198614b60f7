"""From the markup of wikis, papers and PDF converters to Markdown."""
