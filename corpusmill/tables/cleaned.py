"""The text that is trained on, and how it differs from the text that was read."""

import polars as pl

from corpusmill.tables.contract import Column, Table

TEXTS = Table("texts", {"text": Column(pl.String)})  # empty for a record that could not be read

EDITS = Table("edits", {"bytes": Column(pl.Int64, least=0)})  # of the cleaned text
