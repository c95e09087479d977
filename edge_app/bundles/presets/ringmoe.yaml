# The published RingMoE for NWPU-RESISC45. Keep ringmoe_model_variables beside the graph file.
task: classify
file: ringmoe_model_graph.mindir
input:
  shapes: [[224, 224]]
  fit: crop
  crop_share: 0.875
  batch: 4
  layout: nchw
  dtype: float16
  colour: rgb
  mean: [123.675, 116.28, 103.53]
  std: [58.395, 57.12, 57.375]
output: {form: logits}
per_second: 0.5
labels: [
  airplane, airport, baseball_diamond, basketball_court, beach, bridge, chaparral, church,
  circular_farmland, cloud, commercial_area, dense_residential, desert, forest, freeway,
  golf_course, ground_track_field, harbor, industrial_area, intersection, island, lake, meadow,
  medium_residential, mobile_home_park, mountain, overpass, palace, parking_lot, railway,
  railway_station, rectangular_farmland, river, roundabout, runway, sea_ice, ship, snowberg,
  sparse_residential, stadium, storage_tank, tennis_court, terrace, thermal_power_station, wetland
]
