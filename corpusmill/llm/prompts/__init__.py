"""Prompts as Jinja files: the ready ones, and what renders them and the user's."""
