"""`to_tf`. A dataset op costs about a microsecond for each element, so records travel in blocks from the start."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from shardmill import storage
from shardmill.containers import DEFAULT
from shardmill.reading.epoch import read_stretch, regroup
from shardmill.reading.parts import size_of
from shardmill.reading.schedule import SHARDS_AT_ONCE, Schedule, own_part
from shardmill.reading.shards import check_before_reading
from shardmill.reading.tf_parse import finish, needs_whole_batches, parse

_AUTOTUNE = tf.data.AUTOTUNE
_BLOCKS_AHEAD = 32  # in order, the shard being read and the next two each buffer twice this many
_COMPRESSIONS = {"gzip": "GZIP", "zlib": "ZLIB", "none": ""}

# Nothing here branches on a tensor, and AutoGraph would spend seconds rewriting it.
_as_written = tf.autograph.experimental.do_not_convert


def to_tf(schedule: Schedule) -> Any:
    schedule = own_part(schedule)
    check_before_reading(schedule.shards)
    dataset = _parsed(schedule, _shuffled(schedule) if schedule.options.shuffle else _in_order(schedule))
    if schedule.options.epochs != 1 and schedule.examples:
        dataset = dataset.repeat(schedule.options.epochs)
    if schedule.options.batch_size:
        dataset = dataset.prefetch(_AUTOTUNE)
    options = tf.data.Options()
    if schedule.options.shard:
        # Or a distribution strategy would divide this part again.
        options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
    else:
        options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.DATA
    return dataset.with_options(options)


def _in_order(schedule: Schedule) -> Any:
    return _blocks(
        schedule, tf.data.Dataset.range(len(schedule.stretches)), schedule.handful, cycle=1, turn=_BLOCKS_AHEAD
    )


def _shuffled(schedule: Schedule) -> Any:
    """Windows of records drawn from several shards, each permuted as a whole."""

    @_as_written
    def epoch(seed: Any) -> Any:
        order = _permutation(len(schedule.stretches), seed, tf.constant(-1, tf.int64))
        cycle = max(1, min(len(schedule.stretches), SHARDS_AT_ONCE))
        blocks = _blocks(schedule, tf.data.Dataset.from_tensor_slices(order), schedule.draw, cycle, turn=1)

        @_as_written
        def mix(number: Any, window: Any) -> Any:
            return tf.gather(window, _permutation(tf.size(window, tf.int64), seed, number))

        windows = blocks.rebatch(schedule.window).enumerate().map(mix)
        return windows.prefetch(1) if schedule.window < size_of(schedule.stretches) else windows

    # Its generator outlives an iterator, so a repeat, or Keras's next pass, draws the next seed.
    seed = int(np.random.SeedSequence(schedule.seed, spawn_key=schedule.stream).generate_state(1)[0] >> 1)
    return tf.data.Dataset.random(seed, rerandomize_each_iteration=True).take(1).flat_map(epoch)


def _permutation(count: Any, seed: Any, number: Any) -> Any:
    return tf.raw_ops.StatelessShuffle(
        value=tf.range(count, dtype=tf.int64),
        key=tf.bitcast(seed, tf.uint64)[None],
        counter=tf.bitcast(tf.stack([tf.constant(0, tf.int64), number]), tf.uint64),
        alg=tf.random.Algorithm.PHILOX.value,
    )


def _blocks(schedule: Schedule, stretches: Any, size: int, cycle: int, turn: int) -> Any:
    """Blocks of up to `size` records from these stretches, by number, `turn` blocks from each of `cycle` at once."""
    in_parallel = {"cycle_length": cycle, "block_length": turn, "deterministic": True}
    in_parallel["num_parallel_calls"] = 1 if cycle == 1 else _AUTOTUNE
    if not schedule.stretches:
        return tf.data.Dataset.from_tensor_slices(tf.constant([], tf.string)).batch(size)
    if storage.is_remote((shard := schedule.stretches[0].shard).path) or shard.container != DEFAULT:
        return stretches.interleave(_as_written(lambda number: _python_blocks(schedule, number, size)), **in_parallel)

    paths = tf.constant([stretch.shard.path for stretch in schedule.stretches])
    counts = tf.constant([stretch.shard.examples for stretch in schedule.stretches], tf.int64)
    ranges = tf.constant([(rows.start, rows.stop, rows.step) for _, rows in schedule.stretches], tf.int64)
    is_whole = all(len(rows) == shard.examples for shard, rows in schedule.stretches)

    @_as_written
    def read(number: Any) -> Any:
        records = tf.data.TFRecordDataset(paths[number], _COMPRESSIONS[shard.compression])
        # An empty block marks the end, so that a file cut between two blocks fails the check too.
        blocks = records.batch(size).concatenate(tf.data.Dataset.from_tensors(tf.constant([], tf.string)))
        firsts = tf.data.Dataset.range(0, counts[number] + size, size)
        return tf.data.Dataset.zip(blocks, firsts, tf.data.Dataset.from_tensors(number).repeat())

    @_as_written
    def check(block: Any, first: Any, number: Any) -> Any:
        is_right = tf.size(block, tf.int64) == tf.clip_by_value(counts[number] - first, 0, size)
        message = [paths[number], "does not have the number of records that the manifest lists."]
        with tf.control_dependencies([tf.raw_ops.Assert(condition=is_right, data=message)]):
            if is_whole:
                return tf.identity(block)
            start, stop, step = tf.unstack(ranges[number])
            return block[tf.maximum(start - first, (start - first) % step) : tf.maximum(stop - first, 0) : step]

    return stretches.interleave(read, **in_parallel).map(check)


def _python_blocks(schedule: Schedule, number: Any, size: int) -> Any:
    """TensorFlow can't read ArrayRecord. Cloud Storage gets the same client, credentials and checks as elsewhere."""

    def read(index: int) -> Iterator[np.ndarray]:
        return (records.to_objects() for records in regroup(read_stretch(schedule.stretches[index]), size))

    return tf.data.Dataset.from_generator(read, args=[number], output_signature=tf.TensorSpec([None], tf.string))


def _parsed(schedule: Schedule, blocks: Any) -> Any:
    form, batch_size, drop = schedule.form, schedule.options.batch_size, schedule.options.drop_remainder
    has_steps = needs_whole_batches(form)
    in_parallel = {"num_parallel_calls": _AUTOTUNE, "deterministic": True}

    @_as_written
    def parse_block(records: Any) -> Any:
        parsed = parse(form, records)
        if has_steps and not batch_size:
            return parsed
        return form.with_label(finish(form, parsed, is_batch=True))

    if batch_size and (has_steps or schedule.decoded_together == batch_size):
        dataset = blocks.rebatch(batch_size, drop).map(parse_block, **in_parallel)
    elif batch_size:
        # Slicing a parsed block costs less than a call to the parser for each small batch.
        dataset = blocks.rebatch(schedule.decoded_together).map(parse_block, **in_parallel).rebatch(batch_size, drop)
    else:
        dataset = blocks.rebatch(schedule.decoded_together).map(parse_block, **in_parallel).unbatch()
        if has_steps:
            finish_example = _as_written(lambda parsed: form.with_label(finish(form, parsed, is_batch=False)))
            dataset = dataset.map(finish_example, **(in_parallel if form.image_size else {}))
    if drop and schedule.steps < size_of(schedule.stretches) // (
        batch_size or 1
    ):  # a part that is a batch longer than another
        dataset = dataset.take(schedule.steps)
    return dataset.apply(tf.data.experimental.assert_cardinality(schedule.steps))
