# A cosplay skill bank, highest priority first. Check edits with: cosplay skills FILE
# Export cf5a756c6e4e9c3a
format: 1
version: 2
skills:
  - name: row-at-least-3
    summary: Prefer moves with row at least 3, then the highest matched, then the highest row.
    plan:
      - say: Prefer moves with row at least 3, then the highest matched, then the highest row.
        move: [row >= 3, matched is highest, row is highest]
        repeat: 4
    origin: statistics
    version: 2
    parents: [highest-matched@1]
    evidence:
      gain: {mean: 45.298850574712645, low: 28.15639829262526, high: 62.441302856800036, n: 87}
      segments:
        - {batch: 001-explore-1, seed: 269059982, start: 9, stop: 13}
        - {batch: 001-explore-1, seed: 269059982, start: 17, stop: 20}
        - {batch: 001-explore-1, seed: 269059982, start: 35, stop: 39}
        - {batch: 001-explore-1, seed: 269059982, start: 39, stop: 43}
        - {batch: 001-explore-1, seed: 269059982, start: 45, stop: 47}
    seal: 938a0b48-7553db2c-7553db2c
