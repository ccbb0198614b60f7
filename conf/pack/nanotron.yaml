# Nanosets, in files of a billion tokens.
format: nanotron
layout: stream
length: 2048
file_tokens: 1000000000
