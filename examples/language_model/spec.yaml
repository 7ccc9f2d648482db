features:
  tokens: {type: text, from: text, lowercase: true, tokenizer: {pattern: '\w+|[^\w\s]'}, end_token: "</s>"}
vocabularies:
  tokens: {min_count: 5}
pack: {length: 64, overflow: whole}
output: {container: array_record}
