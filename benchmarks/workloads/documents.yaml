input:
  format: documents
  lines: {document: 3, query: 5, answer: 7}
features:
  document: {type: text, vocabulary: words}
  query: {type: text, vocabulary: words}
  answer: {type: category, vocabulary: words}
