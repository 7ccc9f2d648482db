features:
  ids: {type: text, from: tokens, tokenizer: {pretrained: google-bert/bert-base-cased}, words: true, max_length: 48}
  tags: {type: category, align: ids, label: true}
  # 0 on each word's first token and -100 elsewhere, also for a request, which has no tags.
  starts: {type: category, from: tokens, align: ids, hash_buckets: 1}
