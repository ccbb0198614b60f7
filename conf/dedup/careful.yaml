# Near duplicates are checked on their text, so that none below the threshold goes.
url: true
exact: true
threshold: 0.8
check: exact
recall: 0.99
bands: null
rows: null
scope: all
