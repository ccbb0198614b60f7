# Every copy stays.
url: false
exact: false
threshold: null
check: signature
recall: 0.95
bands: null
rows: null
scope: all
