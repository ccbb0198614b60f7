# URL and exact duplicates only.
url: true
exact: true
threshold: null
check: signature
recall: 0.95
bands: null
rows: null
scope: all
