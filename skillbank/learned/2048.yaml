# A cosplay skill bank, highest priority first. Check edits with: cosplay skills FILE
# Export ae8781c6477768e9
format: 2
version: 3
about: Written by a large Claude model, answering from the prompts alone. cosplay measured each change,
  and tuned some weights.
sensors:
  - name: lookahead
    code: |
      def sense(view, memory):
          # moves_left: the moves that remain in the game.
          # outlook: the expected worth of the board a few moves after this move,
          #   less that of the best move (so 0 is best). Worth means order and room
          #   early in the game, and points at its end.
          # points: what this move scores at once.
          if not view["moves"]:
              return {"facts": {"moves_left": 0}, "moves": []}
          words = view["text"].split()
          cells = [0 if w == "." else int(w) for w in words[:16]]
          left = int(words[-1].strip("."))
          rows = tuple([tuple(cells[i:i + 4]) for i in (0, 4, 8, 12)])
          rank = {0: 0}
          for k in range(1, 14):
              rank[1 << k] = k

          phase = "build" if left > 12 else ("gather" if left > 5 else "finish")
          if memory.get("phase") != phase:
              memory["phase"] = phase
              memory["lines"] = {}
          table = memory["lines"]
          jam_cost = 2000 if phase == "build" else 15 * left

          # How many cells are tried for the new tile, at each level of the search.
          if left == 5:
              widths = [4, 2, 1, 1]
          elif left < 5:
              widths = [6, 3, 2][:max(left - 1, 0)]
          elif left <= 12:
              widths = [4, 2, 2]
          elif left <= 45 or view["facts"]["empty"] <= 4:
              widths = [5, 3]
          else:
              widths = [10]
          depth = len(widths)
          seen = [{} for w in widths]

          def earned(row):
              # The points that it took to build these tiles from 2s.
              return sum([v * (rank[v] - 1) for v in row])

          def slide(tiles):
              out = []
              last = 0
              for v in tiles:
                  if v == last:
                      out[len(out) - 1] = 2 * v
                      last = 0
                  else:
                      out.append(v)
                      last = v
              return out + [0] * (4 - len(out))

          def line(row):
              # Remembers a line's slide each way, and its worth.
              tiles = [v for v in row if v]
              worth = earned(row) / 2
              if phase != "finish":
                  building = phase == "build"
                  heights = [rank[v] ** 4 for v in row] if building else row
                  rise = 0
                  fall = 0
                  for i in range(3):
                      step = heights[i + 1] - heights[i]
                      if step > 0:
                          rise += step
                      else:
                          fall -= step
                  worth -= (0.3 if building else 0.12) * min(rise, fall)
                  worth += (4.0 if building else 1.0) * (4 - len(tiles))
                  for i in range(len(tiles) - 1):
                      low = min(tiles[i], tiles[i + 1])
                      high = max(tiles[i], tiles[i + 1])
                      if low == high:
                          worth += (9 + 0.5 * low) if building else 1.1 * low
                      elif high == 2 * low:
                          worth += 0.25 * low
                  if building:
                      worth -= 0.05 * sum([rank[v] ** 3.5 for v in tiles])
              back = slide([v for v in (row[3], row[2], row[1], row[0]) if v])
              entry = (tuple(slide(tiles)), (back[3], back[2], back[1], back[0]), worth)
              table[row] = entry
              return entry

          def value(board):
              a, b, c, d = board
              e, f, g, h = list(zip(a, b, c, d))
              return ((table.get(a) or line(a))[2] + (table.get(b) or line(b))[2]
                      + (table.get(c) or line(c))[2] + (table.get(d) or line(d))[2]
                      + (table.get(e) or line(e))[2] + (table.get(f) or line(f))[2]
                      + (table.get(g) or line(g))[2] + (table.get(h) or line(h))[2])

          def results(board):
              # Boards after left, right, up and down, or None if nothing moves.
              # The last two stay transposed, which does not alter their worth.
              out = []
              for side in (board, tuple(zip(board[0], board[1], board[2], board[3]))):
                  a, b, c, d = side
                  p = table.get(a) or line(a)
                  q = table.get(b) or line(b)
                  r = table.get(c) or line(c)
                  s = table.get(d) or line(d)
                  one = (p[0], q[0], r[0], s[0])
                  two = (p[1], q[1], r[1], s[1])
                  out.append(one if one != side else None)
                  out.append(two if two != side else None)
              return out

          def expect(board, level):
              # The mean, over new tiles, of the worth of the best reply.
              known = seen[level]
              if board in known:
                  return known[board]
              flat = board[0] + board[1] + board[2] + board[3]
              free = [i for i in range(16) if not flat[i]]
              n = len(free)
              width = widths[level]
              if n > width:
                  free = [free[(2 * i + 1) * n // (2 * width)] for i in range(width)]
              spawns = [(2, 0.9), (4, 0.1)] if level == 0 else [(2, 1.0)]
              total = 0
              for spot in free:
                  y = spot >> 2
                  row = list(board[y])
                  grown = list(board)
                  for tile, chance in spawns:
                      row[spot & 3] = tile
                      grown[y] = tuple(row)
                      replies = results(tuple(grown))
                      if level + 1 == depth:
                          options = [value(b) for b in replies if b]
                      else:
                          options = [expect(b, level + 1) for b in replies if b]
                      total += chance * (max(options) if options else value(grown) - jam_cost)
              total = total / max(len(free), 1)
              known[board] = total
              return total

          after = results(rows)
          place = {"left": 0, "right": 1, "up": 2, "down": 3}
          worths = []
          gains = []
          for move in view["moves"]:
              moved = after[place[move["facts"]["direction"]]]
              if not moved:
                  worths.append(-100000)
                  gains.append(0)
              else:
                  worths.append(expect(moved, 0) if depth else value(moved))
                  gains.append(sum([earned(r) for r in moved]) - earned(cells))
          top = max(worths)
          return {
              "facts": {"moves_left": left},
              "moves": [{"outlook": round(worths[i] - top, 3), "points": gains[i]} for i in range(len(worths))],
          }
    milliseconds: 8
skills:
  - name: look-ahead
    summary: Keep the board ordered and open so that it lasts all 200 moves, then merge as much as possible
      before the end.
    plan:
      - say: Take the move with the best outlook. Among equals, take the one that scores most now.
        move: [outlook is highest]
        repeat: 4
    ensures: [top_in_corner does not fall]
    origin: model
    version: 2
    parents: [look-ahead@1]
    evidence:
      gain: {mean: 1617.8461538461538, low: 1377.178113814022, high: 1858.5141938782856, n: 13}
      pass_rate: 0.9831730769230769
      verified_on: 832
      segments:
        - {batch: 001-explore-1, seed: 399158833, start: 0, stop: 3}
        - {batch: 001-explore-1, seed: 399158833, start: 3, stop: 7}
        - {batch: 001-explore-1, seed: 399158833, start: 8, stop: 11}
        - {batch: 001-explore-1, seed: 399158833, start: 11, stop: 15}
        - {batch: 001-explore-1, seed: 399158833, start: 28, stop: 31}
      confidence: 0.9
    seal: 3b86a0ac-04bb7e8d-59de3b95
