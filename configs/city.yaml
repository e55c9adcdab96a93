# 32 districts, each with a tank that a gate or a pump empties into shared trunk sewers.
inp_file: city.inp

storms: {depth_mm: [20, 50], duration_h: [2, 6], gage_lag_h: 0.5, drain_h: 4}
