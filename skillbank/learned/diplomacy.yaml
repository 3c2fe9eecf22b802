# A cosplay skill bank, highest priority first. Check edits with: cosplay skills FILE
# Export 02156bc8407b3595
format: 1
version: 2
skills:
  - name: lowest-centre-distance
    summary: Prefer moves with the lowest centre distance, then collides false.
    plan:
      - say: Prefer moves with the lowest centre distance, then collides false.
        move: [centre_distance is lowest, collides == false]
        repeat: 4
    origin: statistics
    version: 2
    parents: [lowest-centre-distance@1]
    evidence:
      gain: {mean: 0.6818181818181818, low: 0.3414855544130267, high: 1.022150809223337, n: 44}
      segments:
        - {batch: 001-explore-1, seed: 399158833, start: 3, stop: 7}
        - {batch: 001-explore-1, seed: 399158833, start: 11, stop: 15}
        - {batch: 001-explore-1, seed: 399158833, start: 15, stop: 19}
        - {batch: 001-explore-1, seed: 399158833, start: 19, stop: 23}
        - {batch: 001-explore-1, seed: 399158833, start: 31, stop: 35}
    seal: f3b4be7c-0ae25a71-0ae25a71
