# A tidal storm sewer. Use an orifice, a pump and a weir to keep its streets dry.
inp_file: package://pystorms/networks/beta.inp

agents:
  P0: {link_id: P0}
  R2: {link_id: R2}
  W0: {link_id: W0}

reward_fn: flooding_only
