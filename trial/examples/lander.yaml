simulator: lander
pass:
  min_score: 30 # Kilograms of fuel left.
  share: 1
scenarios:
  - {}
  - { wind: 15 }
  - { wind: -20, pad_x: 25 }
  - { dry_mass: 1200, vy: -12.5 }
  - { dry_mass: 600, wind: 8, vx: 6 }
  - { y: 40, x: 35, wind: -5 }
