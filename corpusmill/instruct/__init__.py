"""Conversations for fine-tuning: import, checks, judging, selection and export."""
