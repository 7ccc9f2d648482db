"""What a run's steps hand to each other outside the graph's own elements."""
