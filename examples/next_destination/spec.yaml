input:
  files: flights.csv.zip
  types: {tailnum: string, time_hour: timestamp, minute: int, dep_time: int}
where: tailnum is not null and dep_time is not null  # a known aircraft, and not cancelled
group:
  by: tailnum
  order_by: [time_hour, minute]
  window: {size: 21, min_size: 2}  # up to 20 flights, and the one that follows them
split: {last: {valid: 1, test: 1}}
features:
  history: {type: category, from: dest, take: ":-1", vocabulary: airports}
  previous: {type: category, from: dest, take: -2, vocabulary: airports}
  next: {type: category, from: dest, take: last, vocabulary: airports, label: true}
