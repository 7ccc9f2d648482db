input:
  types: {user: int, ts: int}
group: {by: user, order_by: ts, window: 50}
features:
  user: int
  history: {type: category, from: item, take: ":-1", vocabulary: items}
  target: {type: category, from: item, take: last, vocabulary: items, label: true}
