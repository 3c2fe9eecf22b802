# A cosplay skill bank, highest priority first. Check edits with: cosplay skills FILE
# Export 35fe14ff24d11ba7
format: 2
version: 1
about: Written by a large Claude model, answering from the prompts alone. cosplay measured each change,
  and tuned some weights.
sensors:
  - name: planner
    code: |
      import re

      # A board is one integer: bit 11 * row + column, with a spare bit in each row.
      PICTURES = {
          "I": "#### #/#/#/#",
          "O": "##/##",
          "T": ".#./### #./##/#. ###/.#. .#/##/.#",
          "S": ".##/##. #./##/.#",
          "Z": "##./.## .#/##/#.",
          "J": "#../### ##/#./#. ###/..# .#/.#/##",
          "L": "..#/### #./#./## ###/#.. ##/.#/.#",
      }


      def count(bits):
          return bin(bits).count("1")


      def shadow(b):
          # Every cell that is filled or lies under a filled cell.
          b |= b >> 11
          b |= b >> 22
          b |= b >> 44
          b |= b >> 88
          return b | (b >> 176)


      def clear(b, ones):
          full = ((b + ones) >> 10) & ones
          while full:
              low = full & -full
              b = (b & (low - 1)) | ((b >> 11) & -low)
              full = (full ^ low) >> 11
          return b


      def shapes_of(piece, ones):
          result = []
          for picture in PICTURES[piece].split():
              rows = picture.split("/")[::-1]
              cells = []
              for y in range(len(rows)):
                  for x in range(len(rows[y])):
                      if rows[y][x] == "#":
                          cells.append(11 * y + x)
              valid = ((1 << (11 - len(rows[0]))) - 1) * (ones >> (11 * (len(rows) - 1)))
              result.append((sum([1 << c for c in cells]), valid, cells[0], cells[1], cells[2], cells[3]))
          return result


      def cost(b, area):
          # Broken rows, overhangs, holes, wells and height all cost.
          s = shadow(b)
          empty = area ^ b
          starts = empty & ~(empty << 1)
          wells = starts & ~(empty >> 1)
          total = 6 * bin(starts).count("1") + bin(s).count("1") + 0.8 * bin(s >> 22).count("1")
          if s >> 44:
              total += count(s >> 44) + 2 * count(s >> 77)
          if wells:
              total += 1.5 * count(wells) + 3 * count(wells & (wells >> 11) & (wells >> 22))
          if s != b:
              total += 13 * count(empty & (b >> 11)) + 6 * count(s ^ b)
          return total


      def sense(view, memory):
          # plan_rank: 0 for the move that starts the best sequence of the known pieces; higher is worse.
          moves = view["moves"]
          if not moves:
              return {"facts": {"pieces_left": 0}, "moves": []}
          text = view["text"]
          lines = [line for line in text.splitlines() if len(line) == 10 and line[0] in ".#"]
          board = 0
          for line in lines:
              board = (board << 11) | int(line[::-1].replace("#", "1").replace(".", "0"), 2)
          left = int(re.findall(r"Moves left: (\d+)", text)[0])
          coming = "".join(re.findall(r"Next: ([A-Z ]*)", text)).split()
          queue = ([view["facts"]["piece"]] + coming)[:max(1, left)]
          width, depth = 4, 3
          if left <= 5:
              width, depth = 70, 5
          elif left <= 20:
              width, depth = 12, 5
          queue = queue[:depth]
          ones = ((1 << (11 * (len(lines) + 7))) - 1) // 2047
          area = ones * 1023

          shapes = shapes_of(queue[0], ones)
          s = shadow(board)
          beam = []
          for i in range(len(moves)):
              facts = moves[i]["facts"]
              piece = shapes[facts["orientation"] % len(shapes)][0] << facts["column"]
              while piece & s:
                  piece <<= 11
              b = clear(board | piece, ones)
              beam.append((cost(b, area), b, i))
          beam.sort()
          order = [entry[2] for entry in beam]

          for name in queue[1:]:
              shapes = shapes_of(name, ones)
              seen = set()
              grown = []
              for before, b, root in beam[:width]:
                  s = shadow(b)
                  for shape, valid, c0, c1, c2, c3 in shapes:
                      free = valid & ~((s >> c0) | (s >> c1) | (s >> c2) | (s >> c3))
                      spots = free & ~(free << 11)
                      while spots:
                          low = spots & -spots
                          spots ^= low
                          after = b | (shape * low)
                          if ((after + ones) >> 10) & ones:
                              after = clear(after, ones)
                          if after not in seen:
                              seen.add(after)
                              grown.append((cost(after, area) + 0.2 * before, after, root))
              if not grown:
                  break
              grown.sort()
              beam = grown

          if left <= len(queue):
              # At the end of the game only the cleared rows matter.
              beam = sorted([(1000 * count(entry[1]) + entry[0], entry[1], entry[2]) for entry in beam])
          rank = {}
          for root in [entry[2] for entry in beam[:30]] + order:
              if root not in rank:
                  rank[root] = len(rank)
          return {"facts": {"pieces_left": left}, "moves": [{"plan_rank": rank[i]} for i in range(len(moves))]}
    milliseconds: 4
  - name: ending
    code: |
      import re
      import itertools

      # Searches the last 9 moves for ways to end the game with an empty board.
      # A state is the set of cells still to be filled, as one integer: bit 11 * row + column.
      # A set of orders of the unseen pieces is an integer too: each order is a bit, numbered in base 7.
      NAMES = "IOTSZJL"
      PICTURES = [
          "#### #/#/#/#",
          "##/##",
          ".#./### #./##/#. ###/.#. .#/##/.#",
          ".##/##. #./##/.#",
          "##./.## .#/##/#.",
          "#../### ##/#./#. ###/..# .#/.#/##",
          "..#/### #./#./## ###/#.. ##/.#/.#",
      ]
      ONES = ((1 << 88) - 1) // 2047
      AREA = [(ONES >> (11 * (8 - n))) * 1023 for n in range(9)]
      TOPS = [(ONES >> (11 * (8 - n))) << 10 for n in range(9)]


      def count(bits):
          return bin(bits).count("1")


      def shadow(b):
          b |= b >> 11
          b |= b >> 22
          return b | (b >> 44)


      def cells_of(picture):
          rows = picture.split("/")[::-1]
          cells = []
          for y in range(len(rows)):
              for x in range(len(rows[y])):
                  if rows[y][x] == "#":
                      cells.append(11 * y + x)
          return cells


      def shapes_of(piece):
          # Each orientation, measured from its first cell.
          result = []
          for picture in PICTURES[piece].split():
              raw = cells_of(picture)
              cells = [c - raw[0] for c in raw]
              result.append((sum([1 << c for c in cells]), cells[1], cells[2], cells[3]))
          return result


      def squeeze(e, rows):
          # Remove the rows that have no empty cell left.
          full = (TOPS[rows] & ~(e + AREA[rows])) >> 10
          while full:
              low = full & -full
              e = (e & (low - 1)) | ((e >> 11) & -low)
              full = (full ^ low) >> 11
          return e


      def children(e, shapes):
          # The states after every drop that stays inside the rows to be cleared.
          rows = (len(bin(e)) + 8) // 11
          area = AREA[rows]
          tops = TOPS[rows]
          room = e & ~shadow(area ^ e)
          result = []
          for shape, d1, d2, d3 in shapes:
              free = room & (room >> d1) & (room >> d2) & (room >> d3)
              spots = free & ~(free << 11)
              while spots:
                  low = spots & -spots
                  spots ^= low
                  after = e ^ (shape * low)
                  if ((after + area) & tops) != tops:
                      after = squeeze(after, rows)
                  result.append(after)
          return result


      def parents(e, by_height):
          # Every (state, piece) from which one drop leads to e.
          rows = (len(bin(e)) + 8) // 11 if e else 0
          result = []
          for h in range(1, 5):
              for y in range(rows + 1):
                  for cleared in range(1 << h):
                      used = h - count(cleared)
                      if y + used > rows or not by_height[h]:
                          continue
                      x = e & ((1 << (11 * y)) - 1)
                      rest = e >> (11 * y)
                      for k in range(h):
                          if ((cleared >> k) & 1) == 0:
                              x |= (rest & 2047) << (11 * (y + k))
                              rest >>= 11
                      x |= rest << (11 * (y + h))
                      filled = AREA[rows + h - used] ^ x
                      s = shadow(filled)
                      base = filled & (1023 << (11 * y))
                      for piece, shape, d1, d2, d3, above in by_height[h]:
                          spots = base & (filled >> d1) & (filled >> d2) & (filled >> d3)
                          for t in above:
                              spots &= ~(s >> t)
                          while spots:
                              low = spots & -spots
                              spots ^= low
                              placed = shape * low
                              if y == 0 or ((placed >> 11) & (filled ^ placed)):
                                  result.append((x | placed, piece))
          return result


      def last_states(n, pool, shapes):
          # The states that n more pieces can finish, with the orders that do it.
          by_height = [[], [], [], [], []]
          for piece in pool:
              for shape, d1, d2, d3 in shapes[piece]:
                  cells = [0, d1, d2, d3]
                  above = [c + 11 for c in cells if (c + 11) not in cells]
                  by_height[(d3 + 3) // 11 + 1].append((piece, shape, d1, d2, d3, above))
          table = {0: 1}
          span = 1
          for level in range(n):
              grown = {}
              for e in table:
                  orders = table[e]
                  for state, piece in parents(e, by_height):
                      grown[state] = grown.get(state, 0) | (orders << (piece * span))
              table = grown
              span *= 7
          return table


      def fillable(e):
          # Each walled-off group of columns must hold a multiple of four cells.
          walls = 511 & ~shadow(e & (e >> 1))
          while walls:
              low = walls & -walls
              walls ^= low
              if bin(e & (ONES * (2 * low - 1))).count("1") % 4:
                  return False
          return True


      def smoothest(states, width):
          # Keep the states with the fewest broken rows, narrow gaps and covered cells.
          ranked = []
          for e in states:
              rows = (len(bin(e)) + 8) // 11
              starts = e & ~(e << 1)
              rough = 2 * bin(starts).count("1") + bin(starts & ~(e >> 1)).count("1") - 1.7 * rows
              roofs = e & ((AREA[rows] ^ e) >> 11)
              if roofs:
                  rough += 1 + 1.5 * bin(roofs).count("1")
              ranked.append((rough, e))
          ranked.sort()
          kept = []
          for rough, e in ranked:
              if fillable(e):
                  kept.append(e)
                  if len(kept) >= width:
                      break
          return kept


      def sense(view, memory):
          # clear_chance: estimated chance of ending the game with an empty board after this move.
          # best_clear_chance: the highest of these. Both are 0 before the last 9 moves.
          moves = view["moves"]
          nothing = {"facts": {"best_clear_chance": 0}, "moves": [{"clear_chance": 0} for move in moves]}
          if not moves:
              return nothing
          text = view["text"]
          left = int(re.findall(r"Moves left: (\d+)", text)[0])
          if left > 9 or left < 1:
              return nothing
          board = 0
          for line in text.splitlines():
              if len(line) == 10 and line[0] in ".#":
                  board = (board << 11) | int(line[::-1].replace("#", "1").replace(".", "0"), 2)
          total = count(board) + 4 * left
          rows = total // 10
          if total % 10 or rows > 8 or board >> (11 * rows):
              return nothing
          coming = "".join(re.findall(r"Next: ([A-Z ]*)", text)).split()
          queue = [NAMES.find(name) for name in ([view["facts"]["piece"]] + coming)[:left]]
          unseen = left - len(queue)
          if unseen > 4:
              return nothing
          # The last four pieces of the game come from a fresh bag.
          pool = [p for p in range(7) if p not in queue[max(0, left - 4):]]
          shapes = [shapes_of(p) for p in range(7)]

          start = AREA[rows] ^ board
          s = shadow(board)
          pictures = PICTURES[queue[0]].split()
          firsts = []
          for move in moves:
              cells = cells_of(pictures[move["facts"]["orientation"] % len(pictures)])
              placed = sum([1 << c for c in cells]) << move["facts"]["column"]
              while placed & s:
                  placed <<= 11
              firsts.append(squeeze(start ^ placed, rows) if (placed & start) == placed else -1)

          # Forwards through the known pieces, then through unseen ones until two are left.
          width = 450 if unseen == 4 else 1300
          steps = [([p], 0, width) for p in queue[1:]]
          if unseen == 4:
              steps.append((pool, 343, 130))
          if unseen >= 3:
              steps.append((pool, 49, 1700))
          layer = set([e for e in firsts if e >= 0])
          edges = []
          for pieces, span, limit in steps:
              states = smoothest(layer, limit)
              layer = set()
              for e in states:
                  for p in pieces:
                      kids = children(e, shapes[p])
                      if kids:
                          edges.append((e, p * span, kids))
                          layer.update(kids)

          # Backwards: the orders of unseen pieces with which each state can finish.
          value = last_states(min(unseen, 2), pool, shapes)
          for e, shift, kids in edges[::-1]:
              orders = 0
              for kid in kids:
                  if kid in value:
                      orders |= value[kid]
              if orders:
                  value[e] = value.get(e, 0) | (orders << shift)

          possible = 1
          if unseen:
              possible = 0
              for order in itertools.permutations(pool, unseen):
                  index = 0
                  for p in order:
                      index = 7 * index + p
                  possible |= 1 << index
          chances = []
          for e in firsts:
              ways = count(value.get(e, 0) & possible)
              if ways and unseen >= 2:
                  # The next move must be chosen after seeing only one more piece.
                  span = 7 ** (unseen - 1)
                  options = [value.get(kid, 0) & possible for kid in children(e, shapes[queue[1]])]
                  sure = 0
                  for p in pool:
                      sure += max([0] + [count((v >> (p * span)) & ((1 << span) - 1)) for v in options])
                  ways = 0.85 * sure + 0.15 * ways
              chances.append(ways / count(possible))
          return {"facts": {"best_clear_chance": max(chances)}, "moves": [{"clear_chance": c} for c in chances]}
skills:
  - name: plan-and-clear-all
    summary: Keep the stack low and clean by planning with the preview, and play the last nine moves for
      the best chance of an empty board.
    requires: [pieces_left > 0]
    plan:
      - say: In the last moves, take the best chance of emptying the board. Otherwise start the best sequence
          of the known pieces.
        move: [clear_chance is highest, plan_rank is lowest]
        repeat: 4
    ensures: [holes does not rise]
    origin: model
    evidence:
      gain: {mean: 972.625, low: 971.9074951831022, high: 973.3425048168978, n: 112}
      pass_rate: 0.7804878048780488
      verified_on: 41
      segments:
        - {batch: 001-explore-1, seed: 399158833, start: 8, stop: 11}
        - {batch: 001-explore-1, seed: 399158833, start: 11, stop: 15}
        - {batch: 001-explore-1, seed: 399158833, start: 17, stop: 21}
        - {batch: 001-explore-1, seed: 399158833, start: 25, stop: 29}
        - {batch: 001-explore-1, seed: 399158833, start: 33, stop: 37}
      confidence: 0.9
    seal: 2703ca3b-a3b713a6-b1ea3444
