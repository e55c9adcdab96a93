# Drain two low basins against the tide, with little pumping and little sediment let out to sea.
inp_file: coastal.inp

agents:
  harbour_gate: {link_id: HarbourGate}
  harbour_pump: {link_id: HarbourPump}
  marsh_gate: {link_id: MarshGate}
  marsh_pump: {link_id: MarshPump}
  reservoir_gate: {link_id: ReservoirGate}

observations:
  gate: [upstream_head, downstream_head, upstream_inflow, setting, time_of_day]
  pump: [upstream_filling, "upstream_concentration:TSS", flow, setting, rainfall]

pollutants: [TSS]
reward_weights: {flooding: 1.0, energy: 2.0, pollutant_load: 0.5}

storms: {depth_mm: [20, 55], duration_h: [2, 8], drain_h: 4}
random_start: true  # so that storms meet every state of the tide
