# A cosplay skill bank, highest priority first. Check edits with: cosplay skills FILE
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
      gain: {mean: 32.76380952380952, low: 25.16509234647272, high: 40.36252670114632, n: 525}
      segments:
        - {batch: 001-explore-1, seed: 399158839, start: 14, stop: 17}
        - {batch: 001-explore-1, seed: 399158839, start: 29, stop: 33}
        - {batch: 001-explore-1, seed: 399158839, start: 39, stop: 42}
        - {batch: 001-explore-1, seed: 399158873, start: 0, stop: 3}
        - {batch: 001-explore-1, seed: 399158873, start: 3, stop: 6}
