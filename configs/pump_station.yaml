# A pump lifts a low district's water into a ditch; a weir can hold the upland's water back.
inp_file: pump_station.inp
obs_raingage: RG1

agents:
  pump_1: {type: pump, link_id: P1}
  gate_1: {type: weir, link_id: W1}

obs_nodes: [J1, J2, J3, J4]
target_levels: {J1: 0.5}  # m

storms: {depth_mm: [20, 50], duration_h: [2, 8], drain_h: 4}
