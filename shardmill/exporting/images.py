"""Images without Pillow, which a SavedModel can't call."""

from typing import Any

import tensorflow as tf

from shardmill.exporting.guard import Guard
from shardmill.exporting.values import Tensor, is_among

_JPEG, _PNG = b"\xff\xd8", b"\x89P"
_OTHERS = [b"GI", b"BM", b"RI"]  # GIF, BMP and WebP


def is_image(files: Tensor) -> Tensor:
    """By their first bytes."""
    return is_among(tf.strings.substr(files, 0, 2), [_JPEG, _PNG, *_OTHERS])


def check_decodable(files: Tensor, guard: Guard) -> None:
    """TensorFlow refuses or misreads some files of the other formats."""
    guard.give_up(is_among(tf.strings.substr(files, 0, 2), _OTHERS), "TensorFlow reads only JPEG and PNG exactly")


def decoded(files: Tensor, size: Any) -> Tensor:
    def decode(file: Tensor) -> Tensor:
        decoders = [
            lambda: tf.io.decode_jpeg(file, channels=3, dct_method="INTEGER_ACCURATE"),
            lambda: tf.io.decode_png(file, channels=3),
            lambda: tf.zeros([1, 1, 3], tf.uint8),
        ]
        is_format = tf.concat([tf.equal(tf.strings.substr(file, 0, 2), [_JPEG, _PNG]), [True]], axis=0)
        pixels = tf.switch_case(tf.argmax(is_format, output_type=tf.int32), decoders)
        return tf.image.resize(tf.ensure_shape(pixels, [None, None, 3]), size)

    decode = tf.autograph.experimental.do_not_convert(decode)
    return tf.map_fn(decode, files, fn_output_signature=tf.TensorSpec([*size, 3], tf.float32))
