# A cosplay skill bank, highest priority first. Check edits with: cosplay skills FILE
format: 1
version: 3
skills:
  - name: holes-added-at-most-0
    summary: Prefer moves with holes added at most 0, then the lowest bumpiness change, then the lowest
      landing height, then the lowest height after.
    plan:
      - say: Prefer moves with holes added at most 0, then the lowest bumpiness change, then the lowest
          landing height, then the lowest height after.
        move: [holes_added <= 0, bumpiness_change is lowest, landing_height is lowest, height_after is
            lowest]
        repeat: 4
    ensures: [holes does not rise]
    origin: statistics
    version: 4
    parents: [holes-added-at-most-0@3]
    evidence:
      gain: {mean: 120.75, low: 49.1895399472465, high: 192.3104600527535, n: 72}
      pass_rate: 0.8799102132435466
      verified_on: 891
      segments:
        - {batch: 001-explore-3, seed: 327264836, start: 14, stop: 18}
        - {batch: 001-explore-3, seed: 327264836, start: 18, stop: 22}
        - {batch: 001-explore-3, seed: 327264836, start: 28, stop: 32}
        - {batch: 001-explore-3, seed: 327264836, start: 32, stop: 36}
        - {batch: 001-explore-3, seed: 327264836, start: 43, stop: 46}
