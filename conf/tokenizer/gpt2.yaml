# 50,257 tokens, written as uint16.
name: gpt2
end_token: null
