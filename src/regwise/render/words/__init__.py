"""Phrases and figures that the terminal, the pages and CI's formats share. Nothing here prints."""
