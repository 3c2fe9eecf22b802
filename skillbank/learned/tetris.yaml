# A cosplay skill bank, highest priority first. Check edits with: cosplay skills FILE
format: 1
version: 2
skills:
  - name: lines-at-least-1
    summary: Prefer moves with lines at least 1, then holes added at most 0, then the lowest bumpiness
      change, then the lowest landing height.
    plan:
      - say: Prefer moves with lines at least 1, then holes added at most 0, then the lowest bumpiness
          change, then the lowest landing height.
        move: [lines >= 1, holes_added <= 0, bumpiness_change is lowest, landing_height is lowest]
        repeat: 4
    ensures: [holes does not rise]
    origin: statistics
    version: 6
    parents: [lines-at-least-1@5]
    evidence:
      gain: {mean: 34.16279069767442, low: 0.7189186357886115, high: 67.60666275956022, n: 215}
      pass_rate: 0.7983870967741935
      verified_on: 1736
      segments:
        - {batch: 001-explore-3, seed: 327264836, start: 14, stop: 17}
        - {batch: 001-explore-3, seed: 327264836, start: 17, stop: 21}
        - {batch: 001-explore-3, seed: 327264836, start: 29, stop: 32}
        - {batch: 001-explore-3, seed: 327264836, start: 43, stop: 46}
        - {batch: 001-explore-3, seed: 327264836, start: 49, stop: 52}
