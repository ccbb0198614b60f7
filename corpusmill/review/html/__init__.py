"""What the report and the browser share: charts, the view of a document, and their styles."""
