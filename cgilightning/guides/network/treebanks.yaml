# What the shipped weights were fitted to. docs/guide.md explains the keys, and credits the data.
penn: &penn
  language: english
  tags: {NOUN: NN.*, PRON: PRP|WP|EX, DET: 'DT|PRP\$|WP\$|WDT|PDT', ADJ: JJ.*|CD, VERB: VB.*|COP,
    AUX: AUX|MD|TO, ADP: IN|POS, ADV: RB.*|WRB|NOT|RP, CCONJ: CC, SCONJ: COMP, INTJ: UH}
  kinds: {NP: NP|WHNP, VP: VP, PP: PP|WHPP, S: S|SQ|SINV|SBARQ, other: ADJP|ADVP|QP|SBAR|INTJ}
historical_tags: &historical_tags
  {NOUN: N|NS|NPR.*|NC.*, PRON: PRO|CL|WPRO|ES|PROIMP, DET: 'D|DZ|DF|PRO\$|WD|ONE',
    ADJ: ADJ.*|NUM|OTHER, VERB: 'V.*|BE.*|E[JX]|EPP|RD.*|DO.*', AUX: 'MD.*|HV.*|A[JX]|TO',
    ADP: P|DAT, ADV: ADV.*|NEG|RP|FP|ALSO|WADV, CCONJ: CONJ|CONJO, SCONJ: C|CONJS, INTJ: INTJ|ITJ}
historical_kinds: &historical_kinds
  {NP: 'W?NP|NUMCLP', VP: IP-(INF|PPL), PP: 'W?PP', S: IP-(MAT|SUB), other: ADJP|ADVP|CP|CONJP}
keyaki: &keyaki
  language: japanese
  tags: {NOUN: N|NPR|CL|QN|FN, PRON: PRO|WPRO, DET: D|WD, ADJ: ADJ.*|NUM|PNL, VERB: VB,
    AUX: 'AXD?|VB[023]|PASS|NEG|MD', ADP: P, ADV: 'W?ADV', CCONJ: CONJ, INTJ: INTJ}
  kinds: *historical_kinds
universal: &universal
  {NOUN: NOUN|PROPN, PRON: PRON, DET: DET, ADJ: ADJ|NUM, VERB: VERB, AUX: AUX, ADP: ADP, ADV: ADV,
    CCONJ: CCONJ, SCONJ: SCONJ, INTJ: INTJ}
head_first: &head_first {first: [NP, N, PP, VP, S]}
particles: &particles {first: [NP, N, PP, VP, S], particles: true}

treebanks:
  - <<: *penn
    paths: [childes/brown-adam*]
    weight: 1.2
    reorderings: [*particles]
  - <<: *penn
    paths: [ptb-sample/combined/wsj*]
    reorderings: [*particles, {last: [VP]}]
  - language: spanish
    paths: [languages/spanish.trees.xz]
    add_verb_phrases: true
    tags: {NOUN: n.*|W, PRON: 'p[^r].*', DET: d.*, ADJ: a.*|Z.*, VERB: 'v[ms].*', AUX: va.*,
      ADP: sp.*, ADV: r.*, CCONJ: cc, SCONJ: cs|pr.*}
    kinds: {NP: sn, PP: sp, N: grup.nom, S: S, other: 's\.?a|sadv|grup.verb'}
    reorderings: [*particles, {last: [NP, N]}]
  - language: icelandic
    paths: [languages/icelandic.trees.xz]
    tags: {NOUN: (no|person|sérnafn|fyrirtæki|entity|ártal).*, PRON: (pfn|abfn).*,
      ADJ: (lo|to|töl|tala).*, VERB: so.*, AUX: nhm, ADP: fs.*, ADV: (ao|eo).*, SCONJ: stt}
    kinds: {NP: NP, VP: VP|IP-INF, PP: PP, S: IP|S|S0, other: ADVP|CP}
    reorderings: [*particles, {last: [NP, PP]}]
  - language: faroese
    paths: [languages/faroese.trees.xz]
    add_verb_phrases: true
    weight: 0.6
    tags: {<<: *historical_tags, DET: WD|ONE}  # its articles are suffixes
    kinds: *historical_kinds
    reorderings: [*particles]
  - language: french
    paths: [languages/french.trees.xz]
    add_verb_phrases: true
    weight: 0.8
    tags: *historical_tags
    kinds: *historical_kinds
    reorderings: [*head_first, {last: [VP, S]}]
  - language: yiddish
    paths: [languages/yiddish.trees.xz]
    add_verb_phrases: true
    weight: 0.7
    tags: *historical_tags
    kinds: *historical_kinds
    reorderings: [{last: [NP]}, *particles]
  - language: chinese
    paths: [languages/chinese.trees.xz]
    weight: 0.7
    tags: {NOUN: 'N[abcdv].*', PRON: Nh.*, DET: 'DM|Ne[pq].*', ADJ: A|Neu, VERB: V.*,
      AUX: Dbaa|Dbab, ADP: 'P[0-9].*|Ng', ADV: 'D[acdfghj].*|Dbb', CCONJ: Caa.*, SCONJ: Cb.*}
    kinds: {NP: NP, VP: VP, PP: PP|GP, S: S, other: .*‧.*}
    reorderings: [*head_first]
  - {<<: *keyaki, paths: [languages/japanese.psd.xz], weight: 0.8}
  - {<<: *keyaki, paths: [japanese/*.psd], weight: 0.3}
  - language: korean
    paths: [korean/BGAA0001.test.gold]
    weight: 0.15
    tags: {NOUN: NN.*, PRON: NP, DET: MM, ADJ: SN|NR, VERB: VV|VA|VC.|XS.*, AUX: 'VX|E[PFC]',
      ADP: 'J[KX].*', ADV: MAG, CCONJ: JC|MAJ, SCONJ: ET.}
    kinds: {PP: NP-.*, NP: NP, VP: VP, S: S}
  - {language: basque, paths: [ud/basque.conllu.xz], weight: 0.2, tags: *universal}
  - {language: finnish, paths: [ud/finnish.conllu.xz], weight: 0.15, tags: *universal}
  - {language: turkish, paths: [ud/turkish.conllu.xz], weight: 0.15, tags: *universal}
