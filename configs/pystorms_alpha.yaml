# A small combined sewer. Set five regulators so that little spills over their weirs.
inp_file: package://pystorms/networks/alpha.inp

agents:
  Or1: {link_id: Or1}
  Or2: {link_id: Or2}
  Or3: {link_id: Or3}
  Or4: {link_id: Or4}
  Or5: {link_id: Or5}

flow_limits: {W1: 0, W2: 0, W3: 0, W4: 0, W5: 0}
reward_weights: {flooding: 10.0, flow_excess: 1.0}
