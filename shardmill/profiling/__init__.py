"""What the values of a split are like, and how far two splits are apart. The report and `checks` share it."""
