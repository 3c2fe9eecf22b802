# A cosplay skill bank, highest priority first. Check edits with: cosplay skills FILE
# Export 635b15e773e303fd
format: 2
version: 3
about: Written by a large Claude model, answering from the prompts alone. cosplay measured each change,
  and tuned some weights.
sensors:
  - name: cascades
    code: |
      import random

      # Many boards are simulated at once, one per bit ("lane") of a big integer.
      # A colour is two bits, held in planes A and B. A row is 8 columns of n lanes.
      SAMPLES = 96   # random refills tried for each swap
      SHORT = 5      # swaps that get a look at the following move
      DEEP = 40      # refills used for that look


      def ones(x):
          return bin(x).count("1")


      def spot(r, c):
          # Index in a grid padded by two cells on each side.
          return (r + 2) * 12 + c + 2


      def exchange(grids, p, q, lanes):
          for g in grids:
              d = (g[p] ^ g[q]) & lanes
              g[p] = g[p] ^ d
              g[q] = g[q] ^ d


      def to_rows(grid, n):
          rows = []
          for r in range(8):
              x = 0
              p = spot(r, 0)
              for c in range(8):
                  x = x | (grid[p + c] << (c * n))
              rows.append(x)
          return rows


      def cascade(A, B, n, steps, blind):
          # Removes runs, lowest first. If blind, new candies match nothing.
          # Returns the points in binary planes, and the lanes still cascading.
          n2 = 2 * n
          n4 = 4 * n
          lane = (1 << n) - 1
          full = (1 << (8 * n)) - 1
          K = [full] * 8
          planes = [A, B, K] if blind else [A, B]
          count = [0] * 10
          live = 0
          for step in range(steps):
              E = [0] * 9
              for r in range(1, 8):
                  d = (A[r] ^ A[r - 1]) | (B[r] ^ B[r - 1])
                  if blind:
                      E[r] = (K[r - 1] | d) ^ d
                  else:
                      E[r] = full ^ d
              M = [0] * 8
              free = full
              v = 0
              for r in range(7, -1, -1):
                  a = A[r]
                  b = B[r]
                  k = K[r]
                  d = (a ^ (a >> n)) | (b ^ (b >> n))
                  e = ((k & (k >> n)) | d) ^ d
                  h = e & (e >> n)
                  t = (E[r] & E[r - 1] & free) if r > 1 else 0
                  v = t | (v & E[r + 1])
                  if h:
                      x = h & (free | v | (v >> n) | (v >> n2))
                      x = x | (h & ((x << n) | (x >> n)))
                      M[r] = v | x | (x << n) | (x << n2)
                      t = t | (h & free)
                  else:
                      M[r] = v
                  if t:
                      t = t | (t >> n4)
                      t = t | (t >> n2)
                      t = (t | (t >> n)) & lane
                      t = t | (t << n)
                      t = t | (t << n2)
                      free = free ^ (t | (t << n4))
              live = lane ^ (free & lane)
              if not live:
                  break
              for r in range(8):
                  m = M[r]
                  if m:
                      for P in planes:
                          for j in range(r, 0, -1):
                              x = P[j]
                              P[j] = x ^ ((x ^ P[j - 1]) & m)
                      if blind:
                          K[0] = (K[0] | m) ^ m
                      else:
                          A[0] = A[0] ^ (random.getrandbits(8 * n) & m)
                          B[0] = B[0] ^ (random.getrandbits(8 * n) & m)
                      j = 0
                      while m:
                          x = count[j]
                          count[j] = x ^ m
                          m = x & m
                          j += 1
          for w in (n4, n2, n):
              low = (1 << w) - 1
              carry = 0
              for j in range(10):
                  x = count[j] & low
                  y = count[j] >> w
                  z = x ^ y
                  count[j] = z ^ carry
                  carry = (x & y) | (z & carry)
          return count, live


      def total(count, shift, mask):
          s = 0
          for j in range(len(count)):
              if count[j]:
                  s += ones((count[j] >> shift) & mask) << j
          return s


      def lands(hot, q, d, e):
          # Colours that make a run on arriving at q in direction d.
          return ((hot[q + d] & hot[q + d + d])
                  | (hot[q + e] & (hot[q + e + e] | hot[q - e]))
                  | (hot[q - e] & hot[q - e - e]))


      def follow_up(A, B, n, live, short):
          # Tries the 20 swaps that would be offered on each sampled board.
          w = DEEP * len(short)
          part = (1 << DEEP) - 1
          wide = (1 << w) - 1
          rep = 0
          for s in range(20):
              rep = rep | (1 << (s * w))
          places = [(short[j] * SAMPLES, j * DEEP) for j in range(len(short))]
          settled = wide
          for src, dst in places:
              settled = settled ^ (((live >> src) & part) << dst)
          lane = (1 << n) - 1
          hot = [0] * 144
          X = [0] * 144
          Y = [0] * 144
          for r in range(8):
              for c in range(8):
                  ca = (A[r] >> (c * n)) & lane
                  cb = (B[r] >> (c * n)) & lane
                  a = 0
                  b = 0
                  for src, dst in places:
                      a = a | (((ca >> src) & part) << dst)
                      b = b | (((cb >> src) & part) << dst)
                  p = spot(r, c)
                  both = a & b
                  hot[p] = (both | ((a ^ both) << w) | ((b ^ both) << (2 * w))
                            | ((wide ^ (a | b)) << (3 * w)))
                  X[p] = a * rep
                  Y[p] = b * rep
          every = (1 << (20 * w)) - 1
          slot = wide
          for d, e, rows, cols in ((12, 1, 7, 8), (1, 12, 8, 7)):
              for r in range(rows):
                  for c in range(cols):
                      p = spot(r, c)
                      q = p + d
                      ok = (hot[p] & lands(hot, q, d, e)) | (hot[q] & lands(hot, p, -d, e))
                      if ok:
                          ok = ok | (ok >> (2 * w))
                          ok = (ok | (ok >> w)) & settled
                          chosen = slot & (ok * rep)
                          slot = (slot ^ chosen) | ((chosen << w) & every)
                          exchange((X, Y), p, q, chosen)
          count, rest = cascade(to_rows(X, 20 * w), to_rows(Y, 20 * w), 20 * w, 7, True)
          best = [0] * 10
          alive = every
          for j in range(9, -1, -1):
              x = alive & count[j]
              if x:
                  seen = 0
                  for s in range(20):
                      seen = seen | (x >> (s * w))
                  seen = seen & wide
                  best[j] = seen
                  alive = (alive ^ (alive & (seen * rep))) | x
          out = []
          for src, dst in places:
              mask = (settled >> dst) & part
              k = max(1, ones(mask))
              out.append((total(best, dst, mask) / k, total(count, dst, mask * rep) / (20 * k)))
          return out


      def sense(view, memory):
          # expected: mean points of this swap, with cascades and random refills.
          # shortlisted: 1 for the few swaps with the highest expected points.
          # next_best: mean sure points of the best swap on the following move.
          # next_mean: mean sure points of all swaps offered on the following move.
          moves = view["moves"]
          if not moves:
              return {"moves": []}
          n = SAMPLES * len(moves)
          lane = (1 << n) - 1
          part = (1 << SAMPLES) - 1
          lines = [line.split() for line in view["text"].splitlines()]
          board = [x[1:] for x in lines if len(x) == 9 and x[0].isdigit()]
          X = [0] * 144
          Y = [0] * 144
          for r in range(8):
              for c in range(8):
                  if board[r][c] in "GC":
                      X[spot(r, c)] = lane
                  if board[r][c] in "GP":
                      Y[spot(r, c)] = lane
          for i in range(len(moves)):
              f = moves[i]["facts"]
              p = spot(f["row"], f["column"])
              q = p + (12 if f["orientation"] == "vertical" else 1)
              exchange((X, Y), p, q, part << (i * SAMPLES))
          A = to_rows(X, n)
          B = to_rows(Y, n)
          count, live = cascade(A, B, n, 18, False)
          out = []
          for i in range(len(moves)):
              # A cascade that was cut short is worth about 10 more points.
              points = total(count, i * SAMPLES, part) + 10 * ones((live >> (i * SAMPLES)) & part)
              out.append({"expected": points / SAMPLES, "shortlisted": 0,
                          "next_best": 0, "next_mean": 0})
          short = sorted(range(len(moves)), key=lambda i: -out[i]["expected"])[:SHORT]
          for i in short:
              out[i]["shortlisted"] = 1
          if view["facts"]["moves_left"] > 1:
              ahead = follow_up(A, B, n, live, short)
              for j in range(len(short)):
                  out[short[j]]["next_best"] = ahead[j][0]
                  out[short[j]]["next_mean"] = ahead[j][1]
          return {"moves": out}
    milliseconds: 8
skills:
  - name: best-cascade
    summary: Take the swap with the most expected points, counting cascades and the next move it sets
      up.
    plan:
      - say: Among the swaps with the biggest expected cascades, pick the one that best combines points
          now with a strong next move.
        prefer:
          expected: 1.2
          next_best: 1.3
          next_mean: 1.1
        repeat: 4
    origin: model
    version: 3
    parents: [best-cascade@2]
    evidence:
      gain: {mean: 65.57142857142857, low: 14.008182625816467, high: 117.13467451704068, n: 14}
      segments:
        - {batch: 001-explore-1, seed: 399158834, start: 0, stop: 4}
        - {batch: 001-explore-1, seed: 399158834, start: 8, stop: 12}
        - {batch: 001-explore-1, seed: 399158834, start: 16, stop: 20}
        - {batch: 001-explore-1, seed: 399158834, start: 32, stop: 36}
        - {batch: 001-explore-1, seed: 399158834, start: 42, stop: 46}
      confidence: 0.9
    seal: 8bddc8c8-3c364481-c2c13fdc
