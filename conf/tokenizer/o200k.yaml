# GPT-4o's encoding, written as uint32.
name: o200k_base
end_token: null
