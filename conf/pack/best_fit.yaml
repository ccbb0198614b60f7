# Rows of whole documents, for corpusmill.loader.
format: nanogpt
layout: best_fit
length: 2048
file_tokens: null
