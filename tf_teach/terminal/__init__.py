"""What the terminal shows, and what is kept off it."""
