# llm.c's files of a hundred million tokens.
format: llmc
layout: stream
length: 2048
file_tokens: 100000000
