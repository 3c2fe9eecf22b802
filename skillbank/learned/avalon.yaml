# A cosplay skill bank, highest priority first. Check edits with: cosplay skills FILE
# Export c39c63649a6b9c4b
format: 2
version: 2
about: Written by a large Claude model, answering from the prompts alone. cosplay measured each change,
  and tuned some weights.
sensors:
  - name: table-reader
    code: |
      import re

      # Sets of players are 5-bit masks. Sets of possible evil pairs are 10-bit masks.
      # A state is (pairs the fail cards allow, largest successful team, successes, failures).
      # A world is (evil players, Merlin).
      POP = [0]
      for _i in range(10):
          POP = POP + [c + 1 for c in POP]
      SIZES = [2, 3, 2, 3, 3]
      TEAMS = {2: [t for t in range(32) if POP[t] == 2], 3: [t for t in range(32) if POP[t] == 3]}
      CLEAN = [sum([1 << i for i in range(10) if (TEAMS[2][i] & t) == 0]) for t in range(32)]
      # Rough chance of three successes, by [successes][failures], where the search stops.
      ROUGH = [[0.59, 0.39, 0.17], [0.76, 0.57, 0.30], [0.91, 0.80, 0.55]]
      NEXT = [1, 2, 3, 4, 0]


      def mask(text):
          return sum([1 << int(d) for d in re.findall(r"[0-4]", text)])


      def after(state, team, fails):
          pairs, largest, won, lost = state
          if fails == 0:
              return (pairs, team if POP[team] > POP[largest] else largest, won + 1, lost)
          if fails == 1:
              return (pairs & (1023 ^ CLEAN[team]), largest, won, lost + 1)
          return (pairs & CLEAN[31 ^ team], largest, won, lost + 1)


      def habits(p, world, state, ctx):
          # The teams that player p would approve, and those that it would propose.
          evil, merlin = world
          size = SIZES[state[2] + state[3]]
          bit = 1 << p
          informed = (evil & bit) != 0 or p == merlin
          key = (p, evil, size) if informed else (p, state[0], state[1], size)
          cache = ctx["habits"]
          if key in cache:
              return cache[key]
          teams = TEAMS[size]
          if evil & bit:
              result = ([t for t in teams if t & evil], [t for t in teams if (t & evil) == bit])
          elif p == merlin:
              clean = [t for t in teams if (t & evil) == 0]
              result = (clean, [t for t in clean if t & bit])
          else:
              own = state[0] & CLEAN[bit]
              scores = [POP[own & CLEAN[t]] for t in teams]
              top = max(scores)
              best = [teams[i] for i in range(10) if scores[i] == top]
              big = state[1]
              if big:
                  best = [t for t in best if (t & big) == t or (t & big) == big] or best
              result = (best, best)
          cache[key] = result
          return result


      def outlook(state, world, depth, ctx):
          # Our chance at the start of a quest, for each possible first leader.
          won, lost = state[2], state[3]
          if won == 3:
              return [ctx["if_passed"]] * 5
          if lost == 3:
              return [ctx["if_failed"]] * 5
          if depth <= 0:
              r = ROUGH[won][lost]
              return [r * ctx["if_passed"] + (1 - r) * ctx["if_failed"]] * 5
          key = (state, world, depth)
          if key not in ctx["values"]:
              ctx["values"][key] = solve(state, world, depth, ctx)[2][1]
          return ctx["values"][key]


      def solve(state, world, depth, ctx):
          # go[team][next leader]: our chance if the team goes. yes[team]: approvals by others.
          # wait[proposal][leader]: our chance just before that proposal.
          me = ctx["me"]
          evil = world[0]
          teams = TEAMS[SIZES[state[2] + state[3]]]
          go = {}
          yes = {}
          for t in teams:
              value = outlook(after(state, t, 1 if t & evil else 0), world, depth - 1, ctx)
              if ctx["role"] == "minion" and (t & evil) == (1 << me):
                  other = outlook(after(state, t, 0), world, depth - 1, ctx)
                  value = [max(value[i], other[i]) for i in range(5)]
              go[t] = value
              yes[t] = 0
          offers = []
          for p in range(5):
              if p == me:
                  offers.append(teams)
              else:
                  approves, proposes = habits(p, world, state, ctx)
                  offers.append(proposes)
                  for t in approves:
                      yes[t] += 1
          wait = [[0.0] * 5 for k in range(6)]
          for p in range(5):
              n = NEXT[p]
              values = [go[t][n] for t in offers[p]]
              wait[5][p] = max(values) if p == me else sum(values) / len(values)
          for k in (4, 3, 2, 1):
              for p in range(5):
                  n = NEXT[p]
                  stay = wait[k + 1][n]
                  values = [stay if yes[t] < 2 else (go[t][n] if yes[t] > 2 or go[t][n] > stay else stay)
                            for t in offers[p]]
                  wait[k][p] = max(values) if p == me else sum(values) / len(values)
          return (go, yes, wait)


      def read_history(text, weights, ctx):
          # Weigh each world by how well it explains the proposals, votes and cards.
          me = ctx["me"]
          state = (1023, 0, 0, 0)
          for line in text.split("\n"):
              row = re.search(r"^Quest \d: Player (\d) proposed ([0-9, ]+)\. For:(.*?)Against:(.*)", line)
              if not row:
                  continue
              leader, team, ayes = int(row.group(1)), mask(row.group(2)), mask(row.group(3))
              fails = -1
              if "SUCCEEDED" in line:
                  fails = 0
              elif "FAILED" in line:
                  fails = 2 if "fail cards: 2" in line else 1
              for world in list(weights):
                  w = weights[world]
                  for p in range(5):
                      if p != me:
                          approves, proposes = habits(p, world, state, ctx)
                          if (team in approves) != ((ayes & (1 << p)) != 0):
                              w *= 0.02
                          if p == leader:
                              w *= 1.0 / len(proposes) if team in proposes else 0.01
                  if fails > POP[team & world[0]]:
                      w = 0.0
                  elif fails == 0 and (team & world[0] & (31 ^ (1 << me))):
                      w *= 0.05
                  weights[world] = w
              if fails >= 0:
                  state = after(state, team, fails)
          return state


      def sense(view, memory):
          # win_chance: the estimated value of the move, by lookahead over the likely roles.
          # natural: a tie-break; how far the move favours clean teams (good) or dirty ones (evil).
          moves = view["moves"]
          if len(moves) < 2:
              return {"moves": [{"win_chance": 1.0, "natural": 0.0} for m in moves]}
          text, facts = view["text"], view["facts"]
          role, phase = facts["role"], facts["phase"]
          good = facts["side"] == "good"
          me = int(re.search(r"You are player (\d)", text).group(1))
          ctx = {"me": me, "role": role, "habits": {}, "values": {},
                 "if_failed": 0.0 if good else 1.0,
                 "if_passed": 1.0 if good else (0.9 if role == "assassin" else 0.3)}
          shown = re.search(r"The evil players are ([0-9, ]+)", text)
          pairs = [mask(shown.group(1))] if shown else [e for e in TEAMS[2] if (e & (1 << me)) == 0]
          weights = {}
          for e in pairs:
              for m in range(5):
                  if (e & (1 << m)) == 0 and (m == me) == (role == "merlin"):
                      weights[(e, m)] = 1.0
          state = read_history(text, weights, ctx)

          if phase == "assassinate":
              total = sum(weights.values()) or 1.0
              return {"moves": [{"win_chance": sum([weights[w] for w in weights if w[1] == m["facts"]["target"]]) / total,
                                 "natural": 0.0} for m in moves]}

          leader, team = me, 0
          now = re.search(r"of 5: player (\d) proposed ([0-9, ]+)", text)
          if now and phase != "propose":
              leader, team = int(now.group(1)), mask(now.group(2))
              if leader != me:
                  for world in list(weights):
                      proposes = habits(leader, world, state, ctx)[1]
                      weights[world] *= 1.0 / len(proposes) if team in proposes else 0.01
          top = max(weights.values())
          worlds = [w for w in weights if weights[w] >= 0.06 * top]
          total = sum([weights[w] for w in worlds]) or 1.0
          depth = 3 if len(worlds) == 1 else (2 if len(worlds) <= 4 else 1)
          if role == "assassin":
              depth = min(depth, 2)
          if memory.get("state") != list(state):
              memory["state"] = list(state)
              memory["tables"] = {}
          k, n = facts["proposal"], NEXT[leader]
          chance = [0.0] * len(moves)
          natural = [0.0] * len(moves)
          for world in worlds:
              share = weights[world] / total
              evil = world[0]
              if phase == "quest":
                  for i in range(len(moves)):
                      fail = 1 if moves[i]["facts"]["fail"] else 0
                      natural[i] = fail
                      if role != "minion":
                          chance[i] = fail
                      elif POP[team & evil] == 2:
                          chance[i] = 1 - fail  # the Assassin plays the fail card
                      else:
                          chance[i] += share * outlook(after(state, team, fail), world, depth - 1, ctx)[n]
                  continue
              key = evil * 100 + world[1] * 10 + depth
              if key not in memory["tables"]:
                  memory["tables"][key] = solve(state, world, depth, ctx)
              go, yes, wait = memory["tables"][key]
              for i in range(len(moves)):
                  move = moves[i]["facts"]
                  t = mask(move["team"]) if phase == "propose" else team
                  goes = go[t][n]
                  stay = goes if k >= 5 else wait[k + 1][n]
                  wanted = ((t & evil) == 0) == good
                  if phase == "propose":
                      value = goes if yes[t] > 2 else (max(goes, stay) if yes[t] == 2 else stay)
                  else:
                      value = goes if yes[t] + (1 if move["approve"] else 0) >= 3 else stay
                      wanted = wanted == move["approve"]
                  chance[i] += share * value
                  if wanted:
                      natural[i] += share
          return {"moves": [{"win_chance": round(chance[i], 4), "natural": round(natural[i], 3)}
                            for i in range(len(moves))]}
    milliseconds: 4
skills:
  - name: good-read-the-table
    summary: 'Work out the roles from the votes: evil players approve exactly the teams with an evil member,
      Merlin exactly the clean ones, and Servants only the teams that look safest to them. Steer the quests
      to clean teams.'
    plan:
      - say: Take the move with the best chance of three successes. A clean team needs all three good
          votes, or the fifth proposal, so mind who will lead it.
        move: [win_chance is highest, natural is highest]
        repeat: 4
    ensures: [successes rises]
    origin: model
    version: 2
    parents: [good-read-the-table@1, evil-read-the-table@1]
    evidence:
      gain: {mean: 0.475, low: 0.34027075666925743, high: 0.6097292433307425, n: 40}
      pass_rate: 0.5164835164835165
      verified_on: 91
      segments:
        - {batch: 001-explore-2, seed: 241079934, start: 4, stop: 6}
        - {batch: 001-explore-2, seed: 241079947, start: 1, stop: 5}
        - {batch: 001-explore-2, seed: 241079947, start: 5, stop: 9}
        - {batch: 001-explore-2, seed: 241079947, start: 9, stop: 13}
        - {batch: 001-explore-2, seed: 241079950, start: 1, stop: 5}
      confidence: 0.9
    seal: d865bad0-2243eb1f-7840ceea
