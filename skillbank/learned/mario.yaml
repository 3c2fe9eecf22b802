# A cosplay skill bank, highest priority first. Check edits with: cosplay skills FILE
# Export 9715569653a9b6ed
format: 2
version: 3
about: Written by a large Claude model, answering from the prompts alone. cosplay measured each change,
  and tuned some weights.
sensors:
  - name: lookahead
    code: |
      import re
      import math

      # Move facts:
      #  danger: risk of the move plus its safest continuation (0 safe, 70 doomed, 100 fatal).
      #  blind: pixels by which the move ends too near what is still off screen.
      #  stall: penalty for staying stuck at a wall.
      # Units: pixels and frames (4 a tick). A map column is a bit mask of heights.
      # A state is (x, height, speed, frame, stomped enemies, vertical speed or None if standing).

      def solid(cols, x, h):
       if x < 0 or x > 700 or h < -40:
        return 0
       return (cols[int(x) >> 4] >> ((int(h) + 63) >> 4)) & 1

      def read_enemies(text, left, cols, mx):
       out = []
       throws = []
       pat = r"([A-Za-z \-]+): \d+ \w+, x = (-?\d+), height = (-?\d+), width = \d+, dx = (-?[\d.]+), dy = (-?[\d.]+)"
       for name, x, h, dx, dy in re.findall(pat, text):
        name = name.lower().strip()
        x, h, dx, dy = int(x) - left + 0.5, int(h), float(dx), float(dy)
        if name in ("mushroom", "flower", "star", "lift") or h < -12:
         continue
        vx = 0.625 if dx > 0 else -0.625
        vy = dy / 4
        # box: half width, top, margin, risk of a stomp (0: impossible), cost of a hit
        kind, box, base = "walk", (11, 15, 5, 0.8, 100), 999
        if "piranha" in name:
         kind, box = "plant", (10, 14, 5, 0, 100)
         base = (h + 15) // 16 * 16
         while solid(cols, x, base + 8):
          base += 16
         up = h - base + 24
         if up <= 0 and dy == 0 and abs(x - mx) < 31:
          continue
         vy = 160 - 2 * up if dy < 0 else 2 * up  # frame of its cycle
        elif "brother" in name:
         kind, box, vx = "bro", (9, 20, 7, 2, 100), dx / 8
         if dy:
          vy -= 0.4
          if h >= 64 and h % 64 < 24 and vy < 3.1 and 15 <= (h + vy * vy / 0.46) % 64 < 28:
           base = h // 64 * 64 - 20  # dropping through its floor
        elif "hammer" in name:
         if abs(dx) < 3:
          throws.append((x, 2 if dy > 1 else 7))
          continue
         vx *= 2
         vy = 2.6 if abs(dx) < 4.5 and dy > 0 else vy - 0.2
         age = (3 - vy) / 0.137
         if age < 46:
          throws.append((x - vx * age, 49 - age))
         kind, box, x, h = "hammer", (9, 10, 7, 0, 100), x - 4, h + 6
        elif "flying" in name:
         kind, box = "hop", (11, 15, 8, 2.5, 100)
         vy = 2.8 if (h < 9 and dy > -8) else vy - 0.3
        elif "shell" in name:
         if dx == 0:
          continue
         vx, box = vx * 5.6, (11, 15, 8, 3, 100)
        elif "goomba" in name:
         box = (10, 12, 5, 0.8, 100)
        out.append([x, h, vx, vy, kind, box, base, 1 << len(out), 0])
       for e in out:  # frames until a brother's next throw
        e[8] = min([d for x, d in throws if abs(x - e[0] - 2) < 16] or [28])
       return out

      def advance(w):
       # Predict the enemies two frames further.
       cols = w["cols"]
       row = []
       foes = []
       for x, h, vx, vy, kind, box, base, bit, clock in w["foes"]:
        if h < -20 or x < -16:
         continue
        if kind == "plant":
         vy += 2
         c = vy % 224
         h = base - 24 + max(0, min(24, c / 2, (160 - c) / 2))
        elif kind == "hammer":
         x += 2 * vx
         h += 2 * vy - 0.137
         vy = max(-4, vy - 0.274)
        else:
         if kind == "bro":
          clock -= 2
          if clock <= 0:
           clock += 49
           foes.append([x - 2, h + 24, -1.25, 3, "hammer", (9, 10, 10, 0, 24), 0, bit, 0])
         elif solid(cols, x + (15 if vx > 0 else 0), h + 6):
          vx = -vx
         x += 2 * vx
         g = 0.121 if kind == "hop" else 0.23
         old = h
         h += 2 * vy - g
         vy = max(-3.5, vy - 2 * g)
         p = math.ceil(h)
         top = p + (-p) % 16
         if vy <= 0 and h < base and old >= top - (0 if kind == "bro" else 5) and solid(cols, x + 8, p):
          h = top
          vy = 3 if kind == "hop" else 0
        foes.append([x, h, vx, vy, kind, box, base, bit, clock])
        row.append((x, h, box, bit))
       w["foes"] = foes
       w["track"].append(row)

      def play(w, state, jump):
       # Simulate one move: (next state or None on death, risk).
       x, h, s, t, dead, fall = state
       cols, track, busy = w["cols"], w["track"], w["busy"]
       hold = jump * 4
       vy = 4.796875 if jump else (fall or 0)
       air = jump > 0 or fall is not None
       up, down = (0.17578, 0.5625) if s >= 18 else (0.1875, 0.65625)
       level = -99
       rest = 0
       risk = 0
       near = 0
       w["fuel"] -= 24 + hold if jump else 7
       for f in range(1, 150):
        t += 1
        if s < 28:
         s += 1
        x += s / 16
        X = int(x)
        old = h
        p = h
        if air:
         h += vy
         vy -= up if (f <= hold and vy > 0) else down
         if vy < -5 and (-vy) % 1 >= 0.5:
          vy = -5
         if h < -9:
          return None, 100
         p = math.ceil(h)
         if vy > 0 and (cols[(X + 8) >> 4] >> ((p + 77) >> 4)) & 1:
          vy = -0.5
          risk += 0.6
        blocked = False
        if vy <= 0:
         b = (p + 63) >> 4
         if not ((cols[(X + 3) >> 4] | cols[(X + 12) >> 4]) >> b) & 1:
          air = True
         elif air:
          top = p + (-p) % 16
          if top - p < 6 or old >= top:
           h, p, vy, air = top, top, 0, False
           if not ((cols[(X + 3) >> 4] | cols[(X + 10) >> 4]) >> b) & 1:
            risk += 2 if s > 14 else 0.3
           if top == 32 and abs(x - w["spring"]) < 13:
            risk += 0.3 * abs(w["spring"] + 10 - x)
            vy, air, hold, t, s = 7, True, 0, t + 12, min(28, s + 12)
          else:
           blocked = True
        if blocked or (cols[(X + 13) >> 4] >> ((p + 71) >> 4)) & 1:
         if air and s > 14:
          risk += 0.6
         x -= 1
         s = 0
        if f & 1:
         continue
        if busy:
         while len(track) <= t // 2:
          advance(w)
         row = track[t // 2]
         for ex, eh, box, bit in row:
          d = ex - x
          if d > 20 or d < -20 or dead & bit:
           continue
          wide, tall, margin, stomp, hit = box
          gap = max(abs(d) - wide, h - eh - tall, eh - h - 10)
          if gap >= margin:
           continue
          if stomp and vy <= -1:
           if gap <= 0:
            risk += stomp
            if d > wide - 3 or vy > -2:
             risk += 6
            elif d < 3 - wide:
             risk += 2
            if tall == 15 and (s < 20 or any([solid(cols, x + k, eh + 8) for k in (16, 32, 48)])):
             risk += 12  # he may kick the shell
            for o in row:
             if o[2][3] and o[3] != bit and not dead & o[3] and -8 < o[0] - x < 21 and abs(o[1] - h) < 20:
              risk += 7
            dead |= bit
            vy = 3.6
           elif d < -wide and gap < 2:
            near = max(near, 0.6)
          elif gap > 0:
           near = max(near, 16 * (1 - gap / margin) ** 2)
          elif hit == 100:
           return None, 100
          else:
           near = max(near, hit)
        if f % 4 == 0:
         # A walk lasts one tick; a jump, until the height holds for two.
         rest = rest + 1 if p == level else 0
         level = p
         if not jump or (rest >= 2 and f > hold):
          break
       if not air and not solid(cols, x + 4.5, h) and not solid(cols, x + 12, h):
        risk += 3  # on the very brink
       return (x, h, s, t, dead, vy if air else None), risk + near

      def stuck(w, a, b):
       return b[5] is None and b[0] - a[0] < 2 and b[1] == a[1] and solid(w["cols"], b[0] + 16, b[1] + 8)

      def shaky(w, state, jump, nxt, value):
       # Extra risk if a fraction of a pixel would change the outcome.
       extra = 0
       falls = state[5] is None and nxt[5] is not None
       if jump or falls:
        for shift in (-0.7, 0.7):
         alt, risk = play(w, (state[0] + shift,) + state[1:], jump)
         if alt is None:
          extra += 25
         elif falls:
          extra += 0.25 * max(0, risk + search(w, alt) - value)
         elif abs(alt[0] - nxt[0]) > 4 or alt[1] != nxt[1] or alt[5] is not None:
          extra += 0.3 + 0.35 * max(0, risk + search(w, alt) - value)
       return extra

      def search(w, state):
       # Least risk of getting from this state to the goal line.
       x, h, s, t, dead, fall = state
       gone = x - w["x"]
       if gone >= (132 if fall is None else 200):
        return 0
       if t > 320:
        return 6
       key = (int(x), int(h), s // 3, t if w["busy"] else 0, dead, 99 if fall is None else round(fall))
       if key in w["seen"]:
        return w["seen"][key]
       best = 70 - 0.02 * gone
       waits = []
       for jump in ((0, 6, 3, 1, 4, 2, 5) if fall is None else (0,)):
        if w["fuel"] <= 0:
         return min(best, 25)
        nxt, risk = play(w, state, jump)
        if nxt is None or risk >= best:
         continue
        if stuck(w, state, nxt):
         waits.append((nxt, risk))
         continue
        risk += search(w, nxt)
        if risk < best:
         best = min(best, risk + shaky(w, state, jump, nxt, risk))
        if best <= 0.45 + 0.008 * gone:
         break
       if w["busy"] and waits:
        for nxt, risk in (waits[-1], waits[0]):
         if best > 4:
          best = min(best, risk + 0.3 + search(w, nxt))
       if w["fuel"] > 0:
        w["seen"][key] = best
       return best

      def fall_speed(memory, X, h):
       # Vertical speed in the air: as predicted, or else from the change in height.
       for px, ph, vy in memory.get("expected", []):
        if abs(px - X) < 3 and abs(ph - h) < 1.5:
         return vy
       was, px, ph = memory.get("last", (False, 0, 0))
       if was and X - px < 9:
        return max(-5, (h - ph) / 4 - 1.4)
       return -0.5 - math.sqrt(1.15 * ((-h) % 16))

      def sense(view, memory):
       text = view["text"]
       m = re.search(r"Mario: \w+, x = (-?\d+), height = (-?\d+), speed = (-?[\d.]+), (\w+)", text)
       out = [{"danger": 20, "blind": 0, "stall": 0} for j in range(7)]
       if not m:
        return {"moves": [out[0] for mv in view["moves"]]}
       lines = text.splitlines()
       left = int(re.search(r"x = (-?\d+)", lines[1]).group(1))
       n = len(lines[14])
       cols = [0] * n
       spring = -999
       for r in range(13):
        for c, ch in enumerate(lines[r + 2][:n]):
         if ch in "#B?PCS":
          cols[c] = cols[c] | (1 << (14 - r))
          if ch == "S":
           spring = c * 16
       cols = cols + [12 if cols[-1] & 8 else 0] + [12] * 40
       if spring >= 0 and "World 3-1" in lines[0]:
        for k in range(2, 6):  # the known pit and bricks past this spring
         if spring // 16 + k >= n:
          cols[spring // 16 + k] = 0 if k == 2 else 2304
       X, h = int(m.group(1)), max(-8, int(m.group(2)))
       x = X - left + 0.5
       air = m.group(4) == "airborne"
       speed = max(0, min(28, int(float(m.group(3)) * 4)))
       start = (x, h, speed, 0, 0, fall_speed(memory, X, h) if air else None)
       memory["last"] = (air, X, h)
       memory["expected"] = []
       if X > memory.get("far", 0) + 1:
        memory["far"] = X
        memory["idle"] = 0
       memory["idle"] = memory.get("idle", 0) + 1
       foes = read_enemies(text, left, cols, x)
       w = {"cols": cols, "foes": foes, "busy": len(foes), "track": [[]], "seen": {}, "spring": spring, "x": x}
       credit = memory.get("credit", 20000) + 2500  # rations the search
       budget = max(5000, min(27000, credit))
       for jump in range(7):
        o = out[jump]
        if air and jump:
         o["danger"] = 150  # cannot jump, and would lose control until after landing
         continue
        fuel = 300 if air else budget // (8 if jump else 3)
        w["fuel"] = fuel
        nxt, risk = play(w, start, jump)
        if nxt is not None:
         if nxt[5] is not None:
          memory["expected"].append((nxt[0] + left - 0.5, math.ceil(nxt[1]), nxt[5]))
         risk += 1.1 * search(w, nxt)
         risk += shaky(w, start, jump, nxt, risk)
         if jump:
          o["blind"] = round(max(0, min(60, nxt[0] + 0.625 * nxt[3] + 38 - 16 * n)))
         if stuck(w, start, nxt):
          o["stall"] = 1 + max(0, memory["idle"] - 35)
        credit -= fuel - w["fuel"]
        o["danger"] = round(risk, 2)
        if jump == 0 and risk < 0.5 and not o["stall"]:
         break  # walking is safe, so the jumps need no study
       memory["credit"] = min(credit, 200000)
       return {"moves": [out[mv["facts"]["jump"]] for mv in view["moves"]]}
    milliseconds: 8
skills:
  - name: safest-path
    summary: Simulate each move and what can follow it. Walk while that is safe or while airborne, and
      otherwise take the least dangerous jump.
    plan:
      - say: Take the move with the least danger. While airborne, walk, so that you can jump on landing.
          Avoid long jumps toward unseen ground and standing at walls.
        prefer:
          danger: -1
          blind: -0.08
          stall: -2
          jump == 0: 0.4
          jump: -0.03
        repeat: 4
    ensures: [enemies does not rise]
    origin: model
    version: 2
    parents: [safest-path@1]
    evidence:
      gain: {mean: 461.44444444444446, low: 161.73518845760458, high: 761.1537004312843, n: 18}
      pass_rate: 0.8
      verified_on: 295
      segments:
        - {batch: 002-explore-1, seed: 99561414, start: 3, stop: 5}
        - {batch: 002-explore-1, seed: 99561414, start: 13, stop: 16}
        - {batch: 002-explore-1, seed: 99561414, start: 16, stop: 18}
        - {batch: 002-explore-1, seed: 99561414, start: 24, stop: 27}
        - {batch: 002-explore-1, seed: 99561414, start: 27, stop: 30}
      confidence: 0.9
    seal: 953fdaf9-be486bd7-8c5b757a
