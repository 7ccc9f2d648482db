"""A dataset's preprocessing as TensorFlow's own ops. Each step is the twin of one that `encode` takes."""
