"""The compiled ops and their twins in standard TensorFlow ops."""
