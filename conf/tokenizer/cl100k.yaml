# GPT-4's encoding, written as uint32.
name: cl100k_base
end_token: null
