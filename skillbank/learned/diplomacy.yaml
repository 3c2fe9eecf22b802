# A cosplay skill bank, highest priority first. Check edits with: cosplay skills FILE
# Export 0fce859cb4ee7194
format: 2
version: 2
about: Written by a large Claude model, answering from the prompts alone. cosplay measured each change,
  and tuned some weights.
sensors:
  - name: planner
    code: |
      import re, random
      SEA = "ADR ALB APU ION TRI VEN,AEG BUL/SC CON EAS GRE ION SMY,BAL BER BOT DEN KIE LVN PRU SWE,BAR NWG NWY STP/NC,BLA ANK ARM BUL/EC CON RUM SEV,BOT FIN LVN STP/SC SWE,EAS ION SMY SYR,ENG BEL BRE IRI LON MAO NTH PIC WAL,HEL DEN HOL KIE NTH,ION ALB APU GRE NAP TUN TYS,IRI LVP MAO NAO WAL,LYO MAR PIE SPA/SC TUS TYS WES,MAO BRE GAS NAF NAO POR SPA/NC SPA/SC WES,NAO CLY LVP NWG,NTH BEL DEN EDI HOL LON NWG NWY SKA YOR,NWG CLY EDI NWY,SKA DEN NWY SWE,TYS NAP ROM TUN TUS WES,WES NAF SPA/SC TUN,"
      COAST = "ALB GRE TRI,ANK ARM CON,APU NAP VEN,SEV ARM RUM,BEL HOL PIC,BER KIE PRU,BRE GAS PIC,BUL/EC CON RUM,BUL/SC CON GRE,CLY EDI LVP,SMY CON SYR,DEN KIE SWE,EDI YOR,FIN STP/SC SWE,GAS SPA/NC,HOL KIE,LON WAL YOR,LVN PRU STP/SC,LVP WAL,MAR PIE SPA/SC,NAF TUN,NAP ROM,NWY STP/NC SWE,TUS PIE ROM,POR SPA/NC SPA/SC,TRI VEN"
      LAND = ",SER ALB BUL GRE RUM TRI,ANK SMY,ROM APU VEN,ARM SMY SYR,BEL BUR RUH,BER MUN SIL,BOH GAL MUN SIL TYR VIE,PAR BRE GAS PIC,BUD GAL RUM SER TRI VIE,BUR GAS MAR MUN PAR PIC RUH,LVP EDI YOR,FIN NWY,GAL RUM SIL UKR VIE WAR,GAS MAR,RUH HOL KIE,LVN MOS WAR,MOS SEV STP UKR WAR,MUN KIE RUH SIL TYR,PIE TYR VEN,PRU SIL WAR,UKR RUM SEV WAR,SIL WAR,TRI TYR VIE,TUS VEN,TYR VEN VIE,WAL YOR"
      SC = set("ANK BEL BER BRE BUD BUL CON DEN EDI GRE HOL KIE LON LVP MAR MOS MUN NAP NWY PAR POR ROM RUM SER SEV SMY SPA STP SWE TRI TUN VEN VIE WAR".split())
      HOME = {"a":"BUD TRI VIE","e":"EDI LON LVP","f":"BRE MAR PAR","g":"BER KIE MUN","i":"NAP ROM VEN","r":"MOS SEV STP WAR","t":"ANK CON SMY"}
      N=192 # sampled futures, one per bit
      ALL=(1<<N)-1
      Z=(0,0,0) # masks of strength >= 1, 2, 3

      def graph(s,n):
       g={}
       for row in s.split(","):
        w=[x[:n] for x in row.split()]
        for x in w[1:]:
         g.setdefault(x,[]).append(w[0])
         g.setdefault(w[0],[]).append(x)
       return g

      def dist(g,ring):
       d={}
       for i in range(6):
        for x in ring: d[x]=i
        if i<5: ring={y for x in ring for y in g[x] if y not in d}
       return d

      def coin(p):
       k=int(p*32+.5)
       if k>31: return ALL
       m=0
       if k:
        for b in (1,2,4,8,16):
         r=random.getrandbits(N)
         m=m|r if k&b else m&r
       return m

      def pr(m): return bin(m).count("1")/N if m else 0
      def add(s,m): return (s[0]|m,s[1]|s[0]&m,s[2]|s[1]&m)
      def top(a,b): return (a[0]|b[0],a[1]|b[1],a[2]|b[2])
      def beats(a,b): return a[0]&~b[0]|a[1]&~b[1]|a[2]&~b[2]
      def norm(s): return re.sub("/.C","",s) if " S " in s else s

      def predict(text,mem,G,U,own,me,fall,reach,near):
       # Sample foreign orders, learning how often each sort is chosen.
       stat=mem.setdefault("stat",{})
       seen=mem.get("seen",{})
       for block in re.findall(r"Orders of \w+M:\n((?:  .*\n)+)",text):
        for o in re.findall(r"[:;] [AF] ([^;\n]+)",block):
         to=o.split(" - ")[-1][:3]
         for t,key in seen.get(o[:3],[]):
          a,b=stat.get(key,(0,0))
          stat[key]=(a+(t==to),b+1)
       seen={};D={};per={};src={};stay={};hold={}
       hot={p for p in U if p in SC and any(U[q][0]!=U[p][0] for q in near.get(p,[]))}
       for p in U:
        w,k,n=U[p]
        if w==me: continue
        if w+k not in D: D[w+k]=dist(G[k],[x for x in G[k] if x[:3] in SC and x[:3] not in own[w]])
        d=D[w+k]
        prize=[t for t in reach[p] if t in SC and t not in own[w]]
        pals=[t for t in reach[p] if t in hot and U[t][0]==w]
        s=.06
        if fall: s=.95 if d.get(n)==0 else .75 if p in hot else .4 if pals else .1
        tag=str(s)+str(len(prize)>0)
        opts=[(p,tag,s)]
        for x in G[k][n]:
         t=x[:3];v=.02
         if t in prize: v=.35 if t in U else .75
         elif not prize and d.get(x,9)<d.get(n,9): v=.6
         opts.append((t,tag+str(v),v*(1-s)))
        seen[p]=[o[:2] for o in opts]
        ws=[]
        for t,key,v in opts:
         a,b=stat.get(key,(0,0))
         ws.append((a+6*v)/(b+6))
        tot=sum(ws);left=ALL
        for o,v in zip(opts,ws):
         t=o[0]
         m=left&coin(v/max(tot,1e-9))
         tot-=v;left^=m
         if t==p: stay[p]=m
         elif m:
          row=per.setdefault(t,{})
          a=row.get(w,Z)
          src[(p,t)]=m&~a[0]
          row[w]=add(a,m)
       mem["seen"]=seen
       for p in stay:
        h=(stay[p],0,0)
        if p in hot:
         for q in near[p]:
          if U[q][0]==U[p][0]: h=add(h,stay[p]&stay[q]&coin(.5))
        hold[p]=h
       att={};enter={};gone={}
       for t in per:
        att[t]=Z;enter[t]=0
        for w in per[t]:
         a=per[t][w];b=Z
         for x in per[t]:
          if x!=w: b=top(b,per[t][x])
         att[t]=top(att[t],a)
         m=beats(a,b)
         enter[t]|=m
         if t in U: m&=beats(a,top(hold[t],(coin(.5),0,0)) if t in hold else (ALL,0,0))
         for q in near[t]:
          if U[q][0]==w: gone[q]=gone.get(q,0)|m&src.get((q,t),0)
       wall=dict(att)
       for p in hold: wall[p]=top(att.get(p,Z),(ALL^gone.get(p,0),hold[p][1],hold[p][2]))
       return att,enter,wall,src

      def think(view,mem):
       f=view["facts"];text=view["text"];me=f["power"][0]
       fall=f["season"]=="fall"
       G={"A":graph(COAST+LAND,3),"F":graph(SEA+COAST,6)}
       U={};own={};reach={};near={}
       for w,cs,us in re.findall(r"\n(\w+): \d+ centres? \(([^)]*)\); units: (.*)",text):
        w=w[0].lower()
        own[w]=set(re.findall("[A-Z]{3}",cs))
        for k,n in re.findall(r"([AF]) ([A-Z]{3}(?:/.C)?)",us): U[n[:3]]=(w,k,n)
       for p in U:
        reach[p]=sorted({x[:3] for x in G[U[p][1]][U[p][2]]})
        for t in reach[p]: near.setdefault(t,[]).append(p)
       mine=[p for p in U if U[p][0]==me]
       foes={c:len([q for q in near.get(c,[]) if U[q][0]!=me]) for c in SC}
       want={}
       for c in SC:
        held=c in U and U[c][0]!=me
        if held or c not in own[me]:
         want[c]=(.7 if held else .5 if c in U else 1)/(1+.15*foes[c])*(1.2 if c in HOME[me] else 1)
       risk=[c for c in sorted(own[me]) if c not in want and foes[c]]
       last=fall and f["phases_left"]<=4
       cache={}
       def worth(k,n):
        # Value of ending here: the centre, prospects, and cover for our own.
        if k+n not in cache:
         p=n[:3];d=dist(G[k],[n])
         r=sorted([want[x[:3]]*.55**(d[x]-1) for x in d if x[:3] in want and x[:3]!=p],reverse=True)+[0]*4
         v=.25*(r[0]+.5*r[1]+.3*r[2]+.2*r[3])
         v+=.05*min(2,len([x for x in d if d[x]<2 and x[:3] in risk]))
         if k=="A" and p in ("YOR","EDI","LON"): v+=.02
         if fall: v*=.1 if last else .8
         if p in want: v=v+1 if fall else .6*v+.68/(1+.08*foes[p])
         cache[k+n]=v
        return cache[k+n]
       if f["phase"]!="move":
        vs=[]
        for m in view["moves"]:
         w=m["text"].split();v=-5
         if len(w)>2:
          if w[2]=="R": v=worth(w[0],w[3])+.3*(w[3][:3] in risk)
          elif w[2]=="B":
           d=dist(G[w[0]],[w[1]])
           crowd=len([p for p in mine if U[p][1]==w[0] and d.get(U[p][2],9)<3])
           v=worth(w[0],w[1])*(1.25 if w[0]=="A" else 1)/(1+.12*crowd)+.1*(w[1][:3] in risk)
          elif f["phase"]!="retreat": v=-worth(w[0],w[1])-.2*(w[1][:3] in risk)
         vs.append(v)
        return vs
       att,enter,wall,src=predict(text,mem,G,U,own,me,fall,reach,near)
       homes=[c for c in HOME[me].split() if c in own[me]]
       go={};aid={};here={}
       seas=[r[:3] for r in SEA.split(",")]
       for p in mine:
        w,k,n=U[p]
        here[p]=worth(k,n);go[p]=[];aid[p]={}
        a=att.get(p,Z)
        ways=[(x,"") for x in G[k][n]]
        if k=="A":
         ways+=[(t,q) for q in near.get(p,[]) if q in seas and q in mine for t in reach[q] if t in G["A"] and t not in reach[p] and t not in mine]
        for x,via in ways:
         t=x[:3];b=wall.get(t,Z);h=src.get((t,p),0)
         go[p].append(("M",t,x,via,ALL^(b[0]|h),ALL^(b[1]|h&a[1]),ALL^b[2],worth(k,x),h))
        for t in reach[p]:
         cut=a[1]
         for q in near.get(p,[]):
          if q!=t: cut|=src.get((q,p),0)
         aid[p][t]=("S",t,ALL^cut)
       risk2=[c for c in risk if c in enter]
       def score(plan):
        sup={};ok={};into={};chain=[];out={}
        for o in plan.values():
         if o[0]=="S":
          a,b=sup.get(o[1],(0,0))
          sup[o[1]]=(a|o[2],b|a&o[2])
        for p,o in plan.items():
         if o[0]=="M":
          t=o[1];m=o[4]
          if t in into or o[3] and plan[o[3]]!=("C",p): return -99
          if t in sup: m|=sup[t][0]&o[5]|sup[t][1]&o[6]
          if t in plan:
           if plan[t][0]!="M" or plan[t][1]==p: return -99
           chain.append((p,t))
          ok[p]=m;into[t]=p
        for p,t in chain+chain: ok[p]&=ok[t]
        v=0;gain=0;free=len(homes)
        for p,o in plan.items():
         m=ok.get(p,0);x=pr(m);y=1-x
         if x:
          v+=x*o[7]
          if o[1] in want: gain+=x
          elif o[1] in homes: free-=x
         if p in att and att[p][1]:
          a,b=(0,0) if p in ok else sup.get(p,(0,0))
          out[p]=(att[p][1]&~a|att[p][2]&~b)&~m
          z=pr(out[p]);y-=z;v-=.05*z
         v+=y*here[p]
         if p in want: gain+=y
         elif p in homes: free-=y
        for c in risk2:
         m=enter[c]
         if c in plan: m&=out.get(c,0)|(ok[c]&~plan[c][8] if c in ok else 0)
         if m:
          if c in into:
           a,b=sup.get(c,(0,0))
           m&=att[c][1]&~a|att[c][2]&~b
          x=pr(m);gain-=x
          v-=x*(1 if fall else .6)*(1.25 if c in homes and not last else 1)
        if fall and not last: v+=.45*max(0,min(free,len(own[me])+gain-len(mine)))
        return v
       # Anneal the joint orders.
       R=random.random;pick=random.choice
       pals={t:[q for q in near[t] if q in go] for t in near}
       cur={p:("H",p) for p in mine}
       cv=score(cur);best=cur;bv=cv
       steps=min(110*len(mine),850)
       for i in range(steps):
        new=dict(cur);p=pick(mine);r=R()
        if r<.22:
         ts=[o[1] for q,o in cur.items() if o[1] in aid[p] and o[0]=="M" and q!=p]+[t for t in aid[p] if t in cur and t in att and cur[t][0]!="M"]
         new[p]=aid[p][pick(ts)] if ts and r>.05 else ("H",p)
        else:
         o=pick(go[p]);o2=pick(go[p])
         if o2[7]>o[7] and R()<.5: o=o2
         t=o[1];new[p]=o
         for q in pals.get(t,[]):
          if q!=p and (cur[q][:2]==("M",t) or t in wall and R()<.45):
           new[q]=aid[q][t] if t in wall else pick(go[q])
         if o[3]: new[o[3]]=("C",p)
         if t in new and (new[t][0]!="M" or new[t][1]==p): new[t]=pick(go[t])
         if r>.8 and pals.get(p):
          q=pick(pals[p])
          if q!=t: new[q]=[x for x in go[q] if x[1]==p][0]
        v=score(new)
        if v>=cv-.12*(1-i/steps)*R()**2:
         cur=new;cv=v
         if v>bv: best=new;bv=v
       name={p:U[p][1]+" "+U[p][2] for p in mine}
       dest={o[1]:p for p,o in best.items() if o[0]=="M"}
       orders=[]
       for p,o in best.items():
        s=" H";t=o[1]
        if o[0]=="M": s=" - "+o[2]+(" VIA" if o[3] else "")
        elif o[0]=="C":
         if best[t][0]=="M" and best[t][3]==p: s=" C "+name[t]+" - "+best[t][1]
        else:
         for x in [t]+reach[p]:
          if x==p: continue
          if x in dest: s=" S "+name[dest[x]]+" - "+x
          elif x in best and best[x][0]!="M": s=" S "+name[x]
          if s!=" H": break
        orders.append(norm(name[p]+s))
       return orders

      def sense(view,memory):
       # plan_value: 1 for an order of the best joint plan, 0.1 for a fallback hold;
       # for retreats, builds and disbands, the worth of the choice.
       f=view["facts"]
       if not view["moves"]: return {"facts":{}}
       if f["phase"]!="move": return {"moves":[{"plan_value":v} for v in think(view,memory)]}
       if memory.get("at")!=f["phases_left"]:
        memory["plan"]=think(view,memory)
        memory["at"]=f["phases_left"]
       return {"moves":[{"plan_value":1 if norm(m["text"]) in memory["plan"] else .1*(m["facts"]["kind"]=="hold")} for m in view["moves"]]}
    milliseconds: 16
skills:
  - name: follow-joint-plan
    summary: 'Order all units as one plan against the opponents'' likely orders: take centres, support
      attacks, guard threatened centres and leave room to build.'
    plan:
      - say: Give the order with the highest plan value.
        move: [plan_value is highest]
        repeat: 4
    origin: model
    evidence:
      gain: {mean: 9.176470588235293, low: 7.827140424874792, high: 10.525800751595794, n: 17}
      segments:
        - {batch: 001-explore-1, seed: 399158833, start: 26, stop: 29}
        - {batch: 001-explore-1, seed: 399158833, start: 33, stop: 37}
        - {batch: 001-explore-1, seed: 399158836, start: 1, stop: 3}
        - {batch: 001-explore-1, seed: 399158836, start: 6, stop: 10}
        - {batch: 001-explore-1, seed: 399158836, start: 14, stop: 18}
      confidence: 0.9
    seal: 73f4db78-c2f2a5c9-d808291a
