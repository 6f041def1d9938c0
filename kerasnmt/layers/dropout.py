"""Dropout as the network uses it."""

import keras

Dropout = keras.layers.Dropout
