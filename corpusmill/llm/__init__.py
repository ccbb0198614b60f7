"""Calls to chat models, each paid for once."""
