features:
  inputs: {type: text, from: text, tokenizer: {pretrained: openai-community/gpt2}, end_token: "<|endoftext|>"}
pack: {length: 1024, overflow: split}
