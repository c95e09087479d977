format_version: 1
task: classify
labels: [airplane, airport, baseball_diamond, basketball_court, beach, bridge, chaparral, church, circular_farmland,
  cloud, commercial_area, dense_residential, desert, forest, freeway, golf_course, ground_track_field,
  harbor, industrial_area, intersection, island, lake, meadow, medium_residential, mobile_home_park, mountain,
  overpass, palace, parking_lot, railway, railway_station, rectangular_farmland, river, roundabout, runway,
  sea_ice, ship, snowberg, sparse_residential, stadium, storage_tank, tennis_court, terrace, thermal_power_station,
  wetland]
file: model.onnx
input:
  shapes:
  - [192, 192]
  fit: crop
  crop_share: 0.9
output: {form: logits}
min_score: 0.4
min_side: 12.0
per_second: 1.0
accuracy: {accuracy: 0.9016}
credits: ['NWPU-RESISC45, by Cheng, Han and Lu (2017; terms unclear, treat as research only)', 'Starts
    from Microsoft''s Swin-T (Apache-2.0), which learnt from ImageNet-1k (non-commercial terms)']
architecture:
  system: ringmoe
  swin_size: tiny
  embed_dim: null
  depths: [2, 2, 6]
  head_dim: 32
  image_size: 192
  window: 6
  norm: pre
  attention: dot
  norm_epsilon: 1.0e-05
  expert_groups: 0
  expert_num: 4
  expert_from_block: 0
  convpass: false
  convpass_width: 8
sha256: 719e859ab0728fb3c16b9b8a5ba26a26e2efaa635d98c6a62352510b6b3aec44
