"""Text to weighted counts of words, phrases and runs of letters."""
