"""What a run will read and write, worked out in the launcher before the pipeline exists."""
