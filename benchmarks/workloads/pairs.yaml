input:
  types: {user: int, item: int}
unique: [user, item]
features: {user: int, item: int, row: int}
