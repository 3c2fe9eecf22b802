# A cosplay skill bank, highest priority first. Check edits with: cosplay skills FILE
# Export 39d7ae835562826f
format: 1
version: 2
skills:
  - name: highest-empty-after
    summary: Prefer moves with the highest empty after, then the highest pairs after.
    plan:
      - say: Prefer moves with the highest empty after, then the highest pairs after.
        move: [empty_after is highest, pairs_after is highest]
        repeat: 4
    ensures: [empty does not fall]
    origin: statistics
    evidence:
      gain: {mean: 1426.0689655172414, low: 1235.832042455255, high: 1616.3058885792277, n: 29}
      pass_rate: 0.7775919732441472
      verified_on: 1794
      segments:
        - {batch: 001-explore-1, seed: 399158840, start: 6, stop: 9}
        - {batch: 001-explore-1, seed: 399158840, start: 9, stop: 12}
        - {batch: 001-explore-1, seed: 399158840, start: 13, stop: 16}
        - {batch: 001-explore-1, seed: 399158840, start: 16, stop: 20}
        - {batch: 001-explore-1, seed: 399158840, start: 20, stop: 24}
    seal: 5d5f6af3-87f4d993-87f4d993
