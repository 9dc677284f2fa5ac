"""Where the rows come from, and how they are parsed, split and encoded."""
