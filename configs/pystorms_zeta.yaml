# The Astlingen benchmark on its own four-day storm. Its overflows are modelled as flooding.
inp_file: package://pystorms/networks/zeta.inp

agents:
  V2: {link_id: V2}
  V3: {link_id: V3}
  V4: {link_id: V4}
  V6: {link_id: V6}

reward_fn: flooding_only
