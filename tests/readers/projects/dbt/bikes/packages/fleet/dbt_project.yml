name: fleet
version: "1.0.0"
vars:
  bike_table: nowhere
  oldest: 2015
