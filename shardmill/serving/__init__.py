"""Raw rows at serving time, with neither Beam nor TensorFlow, and the export that a server needs."""
