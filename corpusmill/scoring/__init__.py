"""Scores from models and block lists: quality, perplexity and harm."""
