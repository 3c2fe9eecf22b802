# A cosplay skill bank, highest priority first. Check edits with: cosplay skills FILE
format: 1
version: 6
skills:
  - name: highest-jump-when-pipe-height-at-least-32
    summary: 'With pipe height at least 32: Prefer moves with the highest jump.'
    requires: [pipe_height >= 32]
    plan:
      - say: Prefer moves with the highest jump.
        move: [jump is highest]
        repeat: 4
    ensures: [pipe_height changes, x rises, pipe_distance changes]
    origin: statistics
    version: 3
    parents: [jump-at-least-4-when-pipe-height-at-least-32@2]
    evidence:
      gain: {mean: 153.88888888888889, low: 73.15477769244211, high: 234.62300008533566, n: 36}
      pass_rate: 0.875
      verified_on: 24
      segments:
        - {batch: 003-explore-1, seed: 198537249, start: 2, stop: 6}
        - {batch: 004-play, seed: 56241787, start: 4, stop: 8}
        - {batch: 006-explore-0, seed: 508159475, start: 8, stop: 10}
        - {batch: 006-play, seed: 113755140, start: 9, stop: 11}
        - {batch: 006-play, seed: 113755143, start: 10, stop: 12}
