# A cosplay skill bank, highest priority first. Check edits with: cosplay skills FILE
format: 1
version: 2
skills:
  - name: highest-matched
    summary: Prefer moves with the highest matched, then the highest row.
    plan:
      - say: Prefer moves with the highest matched, then the highest row.
        move: [matched is highest, row is highest]
        repeat: 4
    origin: statistics
    evidence:
      gain: {mean: 194.89655172413794, low: 164.2704522867956, high: 225.52265116148027, n: 29}
      segments:
        - {batch: 001-explore-1, seed: 399158835, start: 0, stop: 3}
        - {batch: 001-explore-1, seed: 399158835, start: 3, stop: 7}
        - {batch: 001-explore-1, seed: 399158835, start: 13, stop: 16}
        - {batch: 001-explore-1, seed: 399158835, start: 23, stop: 27}
        - {batch: 001-explore-1, seed: 399158835, start: 33, stop: 35}
