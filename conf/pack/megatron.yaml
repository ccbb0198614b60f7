# A .bin and .idx pair for each phase.
format: megatron
layout: stream
length: 2048
file_tokens: null
