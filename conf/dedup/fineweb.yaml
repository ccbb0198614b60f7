# FineWeb's 14 bands of 8, within each source as FineWeb does within each crawl. Unlike there, each removal is checked.
url: true
exact: true
threshold: 0.75
check: signature
recall: 0.95
bands: 14
rows: 8
scope: source
