# What tells English from other languages. phrases.py explains the notation.

# Common words of reports that no rule names. The words of every rule count as English too.
english: |
  i; we; you; he; she; his; her; our; my; your; who; what; when; where; how; here; if; than; then
  this; that; these; those; it[s]; they; their; them; also; only; just; still; yet; too; very; quite
  up; down; out; off; over; under; above; below; behind; beneath; before; after; during; since; until
  about; along; across; through[out]; between; near[by]; beyond; toward[s]; upon; onto; into; within
  one; two; three; four; five; six; seven; eight; nine; ten; first; second; third; fourth; fifth
  sixth; seventh; eighth; ninth; tenth; few; many; much; several; multiple; numerous; both; each
  same; similar; other[wise]; overall; more; most; less; least; better; worse; good; poor; well
  big; tiny; trace; subtle; faint; slight; minor; major; gross; dense; thin; thick; low[er]; high[er]
  deep; shallow; long; short; round; flat; smooth; patchy; streaky; diffuse; discrete; extensive
  massive; progressive; persistent; recurrent; residual; chronic; remote; recent; current; early; late
  old; age; year[s]; month[s]; week[s]; day[s]; today; yesterday; time; date; male; female; patient[s]
  post[operative|surgical]; preoperative; status; surgery; biopsy; therapy; treatment; follow[up]
  recommend[ation]; correlat(e|ion); clinical; comparison; evaluation; impression; note; report; result[s]
  view[s]; image[s]; section[s]; level[s]; area[s]; region[s]; part[s]; portion[s]; aspect; side[s]
  site; space[s]; wall[s]; angle[s]; sulc(us|i); field[s]; zone[s]; base[s]; basilar; margin[s]
  anterior; posterior; superior; inferior; medial; lateral; proximal; distal; central; peripheral
  mid[dle|line|shaft|lung]; (retro|para|peri|supra|infra|sub)(cardiac|hilar|tracheal|spinal|sternal)
  clavic(le|les|ular); scapul(a|ar); humer(us|al); head; neck; bod(y|ies); dis(c|k)[s]; lumbar; cervical
  skelet(on|al); arch; knob; vein[s]; cava; carina; node[s]; segment[s|al]; parenchyma; nipple; bowel
  volume[s]; size; shape; position; place[ment]; appearance; pattern; contour[s]; diameter[s]; caliber
  compression; wedge; spur[s]; callus; plate[like]; screw[s]; rod[s]; clip[s]; wire[s]; graft[s]; bypass
  pectus; excavatum; pelvis; femur; pole[s]; postop; preop; benign; malignant; novo; fine; ok
  florid; frank; overt; incipient; imminent; interim; flash; viral; bacterial
  atypical; fungal; lobar; multifocal; multilobar; segmental; panacinar; centrilobular
  paraseptal; basal; interstitial; alveolar; suspect; query; doubt; favo[u]r; minute
  tension; gas; air; fluid; blood; fat; pad; band[s|like]; streak[s]; spot[s]; foc(us|i); tissue[s]
  cm; mm; pa; ap; lat; svc; cabg; djd; ddd; lul; lll; rul; rml; rll; bil[at]; neg; mod; sm; lg; abn; pt

# These say nothing of a text's language. The last is what Open-i puts in place of a name.
shared: pneumothorax; edema; pneumonia; emphysema; normal; non; visible; xxxx

# Mostly denials, since a denial that is not understood turns into a positive label.
clues:
  # A sentence with one of these is not read, whatever else it holds.
  foreign: |
    sin; derech(o|a); izquierd(o|a); t(o|ó)rax; derrame; observa[n]; ausencia; ning(ún|una); ausente
    n(ã|a)o; ausência; nenhum[a]; avec; aucun[e]; droit[e]; gauche; nessun[a|o]; senza; assen(za|te)
    sine; fără; absen(ț|ţ|t)a; kein[e|en|er|em]; ohne; nicht; ausschlu(ss|ß); ausgeschlossen; rechts
    geen; niet; zonder; ing(en|et); ikke; inte; uten; uden; utan; ekki; eikä; ilman; puudub
    nie; bez; brak; není; nejsou; nema; nije; brez; nėra; nincs[en]; nélkül; yok[tur]; değil
    izlen(di|medi|memiştir); saptanma(dı|mıştır); tidak; tanpa; tiada; tampak; kh(ô|o)ng; walang
  # These also turn up in English, in a name or as an abbreviation, so English can outweigh them.
  often_foreign: |
    de; del; los; las; una; hay; se; que; por; dos; sem; uma; pas; sans; ni; du; les; une; aux; dans
    di; della; nel; nu; der; und; ist; mit; ein[e]; links; het; een; och; inga; ej; ei; nav; nem
    dan; yang; dengan; pada; tak; và; có
  borrowed: de (novo|identified)
