input: {format: coco}
features:
  image/encoded: {type: image, resize: 320}
other_columns: keep
