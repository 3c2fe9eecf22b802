# A cosplay skill bank, highest priority first. Check edits with: cosplay skills FILE
# Export 7e2f244c00d4d1dd
format: 1
version: 5
skills:
  - name: approve-true-when-team-on-passed-at-most-0-and-failures-at-m
    summary: 'With team on passed at most 0 and failures at most 1 and first side good: Prefer moves with
      approve true.'
    requires: [team_on_passed <= 0, failures <= 1, first.side == good]
    plan:
      - say: Prefer moves with approve true.
        move: [approve == true]
        repeat: 4
    origin: statistics
    version: 2
    parents: [approve-true-when-team-on-passed-at-most-0-and-failures-at-m@1]
    evidence:
      gain: {mean: 0.03, low: 0.015166014306925442, high: 0.044833985693074556, n: 1000}
    seal: 4cd2f39d-7186f6bd-1dcde212
  - name: approve-equal-to-team-includes-self-when-team-on-passed-at-m
    summary: 'With team on passed at most 0 and failures at most 1: Prefer moves with approve equal to
      team includes self, then fail false.'
    requires: [team_on_passed <= 0, failures <= 1]
    plan:
      - say: Prefer moves with approve equal to team includes self, then fail false.
        move: [approve == $team_includes_self, fail == false]
        repeat: 4
    ensures: [proposal does not fall]
    origin: statistics
    parents: [approve-true-when-team-on-passed-at-most-0@5]
    evidence:
      gain: {mean: 0.057, low: 0.03383636180301748, high: 0.08016363819698252, n: 1000}
      pass_rate: 0.6875
      verified_on: 16
      segments:
        - {batch: 005-explore-0, seed: 123015605, start: 0, stop: 3}
        - {batch: 005-play, seed: 58076160, start: 0, stop: 3}
        - {batch: 005-explore-1, seed: 491828417, start: 0, stop: 1}
        - {batch: 005-explore-1, seed: 491828419, start: 0, stop: 4}
        - {batch: 005-explore-1, seed: 491828427, start: 0, stop: 3}
    seal: a5850454-1889dfef-237eaba0
  - name: approve-true-when-team-on-passed-at-most-0
    summary: 'With team on passed at most 0: Prefer moves with approve true.'
    requires: [team_on_passed <= 0]
    plan:
      - say: Prefer moves with approve true.
        move: [approve == true]
        repeat: 4
    ensures: [proposal does not rise]
    origin: statistics
    version: 6
    parents: [approve-true-when-team-on-passed-at-most-0@5]
    evidence:
      gain: {mean: 0.014, low: 0.005314375124680868, high: 0.02268562487531913, n: 1000}
      pass_rate: 0.9934640522875817
      verified_on: 153
      segments:
        - {batch: 005-explore-0, seed: 123015628, start: 0, stop: 2}
        - {batch: 005-play, seed: 58076156, start: 4, stop: 7}
        - {batch: 005-play, seed: 58076159, start: 6, stop: 8}
        - {batch: 005-explore-1, seed: 491828291, start: 0, stop: 1}
        - {batch: 005-explore-1, seed: 491828298, start: 1, stop: 3}
    seal: e0280ec4-138df0a9-1dcde212
  - name: approve-equal-to-team-includes-self
    summary: Prefer moves with approve equal to team includes self, then the lowest evil approved, then
      includes self true, then the lowest known evil, then the highest on passed, then fail true.
    plan:
      - say: Prefer moves with approve equal to team includes self, then the lowest evil approved, then
          includes self true, then the lowest known evil, then the highest on passed, then fail true.
        move: [approve == $team_includes_self, evil_approved is lowest, includes_self == true, known_evil
            is lowest, on_passed is highest, fail == true]
        repeat: 4
    ensures: [phase changes]
    origin: statistics
    version: 6
    parents: [approve-equal-to-team-includes-self@5]
    evidence:
      gain: {mean: 0.028, low: 0.018506614983103076, high: 0.037493385016896925, n: 1000}
      pass_rate: 0.9478764478764479
      verified_on: 518
      segments:
        - {batch: 005-explore-0, seed: 123015598, start: 3, stop: 6}
        - {batch: 005-explore-0, seed: 123015598, start: 6, stop: 9}
        - {batch: 005-explore-0, seed: 123015598, start: 9, stop: 13}
        - {batch: 005-explore-0, seed: 123015605, start: 3, stop: 6}
        - {batch: 005-explore-0, seed: 123015605, start: 6, stop: 8}
    seal: 8b3ef360-182d0ba7-182d0ba7
