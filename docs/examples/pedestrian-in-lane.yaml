# Alerts while pedestrians or cyclists cover 2% or more of the lane ahead.
# python -m edge_app --config docs/examples/pedestrian-in-lane.yaml --model runs/road/road --camera 0
rules:
  - name: person-in-lane
    labels: [pedestrian, bicyclist]
    zone: [[0.35, 0.45], [0.65, 0.45], [0.9, 1], [0.1, 1]]
    min_share: 0.02
