# A cosplay skill bank, highest priority first. Check edits with: cosplay skills FILE
# Export ccc55f907fc7c4ba
format: 1
version: 4
skills:
  - name: jump-1-when-pit-distance-at-most-74-and-pit-distance-at-leas
    summary: 'With pit distance at most 74 and pit distance at least 30: Prefer moves with jump 1.'
    requires: [pit_distance <= 74, pit_distance >= 30]
    plan:
      - say: Prefer moves with jump 1.
        move: [jump == 1]
        repeat: 4
    ensures: [pit_distance falls, pit_width does not fall]
    origin: statistics
    version: 2
    parents: [jump-1-when-pit-distance-at-most-74-and-pit-distance-at-leas@1]
    evidence:
      gain: {mean: 307.0, low: 81.8519585982533, high: 532.1480414017467, n: 33}
      pass_rate: 0.8947368421052632
      verified_on: 19
      segments:
        - {batch: 002-explore-3, seed: 382834801, start: 14, stop: 15}
        - {batch: 002-explore-4, seed: 257705998, start: 32, stop: 33}
        - {batch: 002-explore-4, seed: 257706001, start: 15, stop: 16}
        - {batch: 002-explore-4, seed: 257706001, start: 32, stop: 33}
        - {batch: 003-explore-0, seed: 88711908, start: 14, stop: 15}
    seal: a47d0ba1-1e49210d-dd5c1010
  - name: jump-1-when-height-64-and-x-at-least-916
    summary: 'With height 64 and x at least 916: Prefer moves with jump 1.'
    requires: [height == 64, x >= 916]
    plan:
      - say: Prefer moves with jump 1.
        move: [jump == 1]
        repeat: 4
    origin: statistics
    evidence:
      gain: {mean: 208.54545454545453, low: 157.35253070547174, high: 259.73837838543733, n: 33}
      segments:
        - {batch: 002-explore-3, seed: 382834801, start: 9, stop: 10}
        - {batch: 002-explore-3, seed: 382834801, start: 19, stop: 20}
        - {batch: 002-explore-3, seed: 382834801, start: 21, stop: 23}
        - {batch: 002-explore-4, seed: 257705998, start: 12, stop: 13}
        - {batch: 002-explore-4, seed: 257705998, start: 21, stop: 22}
    seal: b5ccf660-23fcca01-dd5c1010
  - name: highest-jump
    summary: Prefer moves with the highest jump.
    plan:
      - say: Prefer moves with the highest jump.
        move: [jump is highest]
        repeat: 4
    ensures: [x rises]
    origin: statistics
    evidence:
      gain: {mean: 215.87878787878788, low: 96.70659891298745, high: 335.0509768445883, n: 33}
      pass_rate: 1.0
      verified_on: 111
      segments:
        - {batch: 002-explore-1, seed: 99561423, start: 0, stop: 3}
        - {batch: 002-explore-1, seed: 99561423, start: 6, stop: 8}
        - {batch: 002-explore-1, seed: 99561423, start: 8, stop: 11}
        - {batch: 002-explore-1, seed: 99561423, start: 13, stop: 16}
        - {batch: 002-explore-1, seed: 99561423, start: 24, stop: 28}
    seal: 76e95247-1f08404a-1f08404a
