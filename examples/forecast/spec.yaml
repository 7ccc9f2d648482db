input:
  files: weather.csv
  types: {origin: string, time_hour: timestamp, temp: float, wind_dir: float, wind_speed: float}
derive:
  wind_speed: if(wind_speed < 200, wind_speed, null)  # one published reading is 1,048 mph
  wind_north: wind_speed * cos(radians(wind_dir))
  wind_east: wind_speed * sin(radians(wind_dir))
  clock_sin: sin(hour(time_hour) * pi() / 12)
  clock_cos: cos(hour(time_hour) * pi() / 12)
where: temp is not null
group:
  by: origin
  order_by: time_hour
  window: {size: 30}  # 24 hours to look at, and the 6 to forecast
split: {time: time_hour, until: {train: 2013-09-01, valid: 2013-11-01, test: null}}
features:
  weather:
    type: float
    from: [humid, pressure, wind_north, wind_east, clock_sin, clock_cos]
    take: ":24"
    scale: z_score
    default: mean
  past: {type: float, from: temp, take: ":24"}
  ahead: {type: float, from: temp, take: "24:", label: true}
  start: {type: timestamp, from: time_hour, take: first}
  end: {type: timestamp, from: time_hour, take: last}
