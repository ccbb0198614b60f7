# The default settings.
url: true
exact: true
threshold: 0.8
check: signature
recall: 0.95
bands: null
rows: null
scope: all
