# Rain records as people save them. Stations and numbers are invented; the layouts are real.
# test_rain_layouts.py reads each file twice, with its keys and without them.
#
# keys            What a careful user would set. Without them, the result must be the same, or a
#                 RainError that names one of them. A case that has none must simply be right.
# unsigned        Keys of which the file gives no sign. They are set in both readings.
# total_mm        The record's depth, to be met within 0.1%. A trace counts as zero.
# first_wet       The start of the first wet interval, on the file's own clock.
# within_minutes  How far first_wet may be missed. The default is 0.
#
# A running total is read at an instant, so its first row only sets the level, and a rise belongs to
# the interval that ends at or next after its stamp. A fall to near zero is a reset, and the new value
# is rain. A small dip is noise, and so is its recovery.

tips:
  file: tips.csv
  layout: A row for each tip of the bucket, stamped to the second, holding the tip's depth.
  keys: {rain_values: tips}
  total_mm: 31.4
  first_wet: 2023-07-19 15:42:17
  within_minutes: 5

hobo_events:
  file: hobo_events.csv
  layout: "HOBO event logger: a row for each tip with the count so far, then service rows with none."
  keys: {rain_column: 'Event, units (LGR S/N: 90417733, SEN S/N: 90417733)', rain_values: running_total, rain_units: 0.01 in, rain_interval: 300, rain_missing: dry}
  total_mm: 16.002
  first_wet: 2022-05-17 13:07:44
  within_minutes: 5

daily_reset:
  file: daily_reset.csv
  layout: The day's total so far, which starts again after midnight in the middle of the storm.
  keys: {rain_values: running_total}
  total_mm: 12.6
  first_wet: 2023-10-18 21:15:00

total_with_dips:
  file: total_with_dips.csv
  layout: A weighing gauge's running total, which starts above zero and now and then dips and recovers.
  keys: {rain_values: running_total}
  total_mm: 6.7
  first_wet: 2024-04-14 04:40:00

wunderground:
  file: wunderground.csv
  layout: "Weather Underground: a rate and the day's total, a few seconds short of every fifth minute."
  keys: {rain_column: precipTotal, rain_values: running_total, rain_units: in, rain_interval: 300}
  total_mm: 16.51
  first_wet: 2024-06-21 22:40:00
  within_minutes: 5

stations_staggered:
  file: stations_staggered.csv
  layout: Two stations in one long table, reporting in turn, so that no time repeats.
  keys: {rain_station: Quarry}
  total_mm: 11.6
  first_wet: 2022-08-16 11:55:00

interval_change:
  file: interval_change.csv
  layout: Intensities every 15 minutes, then every 5; each holds until the next row.
  keys: {rain_interval: 300}
  total_mm: 23.4
  first_wet: 2023-05-22 07:30:00

rolling_column:
  file: rolling_column.csv
  layout: The gauge's own column has no unit; the one that is called rain is a rolling sum of it.
  keys: {rain_column: RG4, rain_units: mm}
  total_mm: 8.4
  first_wet: 2024-09-13 08:30:00

end_stamps_named:
  file: end_stamps_named.csv
  layout: The time column's header says that a stamp ends its interval.
  keys: {rain_stamps: end}
  total_mm: 8.4
  first_wet: 2023-11-14 06:15:00

end_stamps_plain:
  file: end_stamps_plain.csv
  layout: Stamps that end their interval, with nothing in the file to say so.
  keys: {rain_stamps: end}
  unsigned: [rain_stamps]
  total_mm: 9.6
  first_wet: 2021-06-20 17:40:00

noaa_hpd_metric:
  file: noaa_hpd_metric.csv
  layout: "NOAA's hourly COOP export ordered in metric: no unit named, wet intervals only, end stamps."
  keys: {rain_column: HPCP, rain_units: mm, rain_missing: dry, rain_interval: 3600, rain_stamps: end}
  unsigned: [rain_stamps]
  total_mm: 17.78
  first_wet: 2011-04-15 14:00:00

noaa_lcd:
  file: noaa_lcd.csv
  layout: "NOAA LCD, cut to its routine reports: the hour up to minute 53, T for a trace, no unit named."
  keys: {rain_column: HourlyPrecipitation, rain_units: in, rain_stamps: end}
  unsigned: [rain_stamps]
  total_mm: 16.764
  first_wet: 2021-10-24 05:53:00

dwd_10min:
  file: dwd_10min.txt
  layout: "DWD's 10-minute file: padded cells, minutes of rain beside its depth, -999 for missing, end stamps."
  keys: {rain_column: RWS_10, rain_units: mm, rain_missing: dry, rain_stamps: end}
  unsigned: [rain_stamps]
  total_mm: 10.42
  first_wet: 2023-06-22 16:10:00

dwd_hourly:
  file: dwd_hourly.txt
  layout: "DWD's hourly file: the date and hour as ten digits, codes beside the depth, end stamps."
  keys: {rain_time_column: MESS_DATUM, rain_column: R1, rain_units: mm, rain_stamps: end}
  unsigned: [rain_stamps]
  total_mm: 17.2
  first_wet: 2022-09-14 15:00:00

knmi_hourly:
  file: knmi_hourly.txt
  layout: "KNMI's hourly file: the header is a comment, hours run from 1 to 24, depths are in 0.1 mm, -1 is a trace."
  keys: {rain_time_column: [YYYYMMDD, HH], rain_column: RH, rain_units: 0.1 mm, rain_stamps: end}
  total_mm: 17.5
  first_wet: 2023-07-27 18:00:00

ea_15min:
  file: ea_15min.csv
  layout: "The Environment Agency's readings: two date columns, a column called value, the unit only in an address."
  keys: {rain_time_column: dateTime, rain_column: value, rain_units: mm, rain_stamps: end}
  unsigned: [rain_stamps]
  total_mm: 8.6
  first_wet: 2023-10-20 04:15:00

bom_daily:
  file: bom_daily.csv
  layout: "The Bureau of Meteorology's daily file: year, month and day apart; each day ends at 09:00, which it does not say."
  keys: {rain_time_column: [Year, Month, Day], rain_column: Rainfall amount (millimetres), rain_stamps: end}
  unsigned: [rain_stamps]
  total_mm: 67.4
  first_wet: 2022-02-22 09:00:00
  within_minutes: 540

eccc_hourly:
  file: eccc_hourly.csv
  layout: "Environment Canada's hourly file: the time twice over, and a flag column beside each quantity."
  keys: {rain_time_column: Date/Time (LST), rain_column: Precip. Amount (mm), rain_stamps: end}
  unsigned: [rain_stamps]
  total_mm: 16.0
  first_wet: 2023-07-20 16:00:00

meteo_france_6min:
  file: meteo_france_6min.csv
  layout: "Météo-France's 6-minute file: one station after another, with numbers that look like dates, end stamps."
  keys: {rain_time_column: AAAAMMJJHHMN, rain_station: '99267002', rain_column: RR, rain_units: mm, rain_stamps: end}
  unsigned: [rain_stamps]
  total_mm: 13.8
  first_wet: 2023-09-16 04:42:00

usgs_rdb:
  file: usgs_rdb.rdb
  layout: "USGS RDB: comments, a row of column widths under the header, and columns named by codes."
  keys: {rain_column: '900415_00045', rain_units: in, rain_stamps: end}
  unsigned: [rain_stamps]
  total_mm: 16.764
  first_wet: 2023-04-27 13:30:00

campbell_toa5:
  file: campbell_toa5.dat
  layout: "Campbell TOA5: four header rows, the unit in the third, end stamps."
  keys: {rain_column: Rain_mm_Tot, rain_stamps: end}
  unsigned: [rain_stamps]
  total_mm: 12.192
  first_wet: 2024-05-23 16:40:00

split_date:
  file: split_date.csv
  layout: A column for each of the year, month, day and hour.
  keys: {rain_time_column: [year, month, day, hour]}
  total_mm: 13.6
  first_wet: 2020-10-02 16:00:00

trace:
  file: trace.csv
  layout: T for a trace, which is too little to measure and is not a missing value.
  keys: {}
  total_mm: 16.256
  first_wet: 2022-03-23 06:00:00

newest_first:
  file: newest_first.csv
  layout: The newest row comes first.
  keys: {}
  total_mm: 10.4
  first_wet: 2024-07-15 18:25:00
