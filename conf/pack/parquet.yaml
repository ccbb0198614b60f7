# Text, in files of about 250 MB.
format: parquet
layout: stream
length: 2048
file_tokens: 150000000
