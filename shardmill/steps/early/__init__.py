"""Writes shards while their blocks are still being encoded, so that a block reaches the disk only once.

Assign alone says what a shard holds, and only once all is encoded. So a thread for each split guesses its answer. Write
takes each shard that was guessed right, and makes any other from its blocks, wherever those lie.
"""
