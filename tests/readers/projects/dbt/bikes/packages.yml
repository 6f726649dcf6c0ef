packages:
  - local: packages/fleet
