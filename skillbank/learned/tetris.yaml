# A cosplay skill bank, highest priority first. Check edits with: cosplay skills FILE
# Export c86a2ac6146714df
format: 1
version: 2
skills:
  - name: lines-at-least-1
    summary: Prefer moves with lines at least 1, then the lowest holes added, then the lowest bumpiness
      change.
    plan:
      - say: Prefer moves with lines at least 1, then the lowest holes added, then the lowest bumpiness
          change.
        move: [lines >= 1, holes_added is lowest, bumpiness_change is lowest]
        repeat: 4
    ensures: [holes does not rise]
    origin: statistics
    version: 2
    parents: [lowest-holes-added@1]
    evidence:
      gain: {mean: 39.74761904761905, low: 6.66370666225194, high: 72.83153143298615, n: 210}
      pass_rate: 0.7538966365873667
      verified_on: 1219
      segments:
        - {batch: 001-explore-1, seed: 269060283, start: 6, stop: 10}
        - {batch: 001-explore-1, seed: 269060283, start: 13, stop: 16}
        - {batch: 001-explore-1, seed: 269060283, start: 16, stop: 19}
        - {batch: 001-explore-1, seed: 269060283, start: 24, stop: 27}
        - {batch: 001-explore-1, seed: 269060283, start: 30, stop: 33}
    seal: ff7ef175-af495748-af495748
