# Each stage is the file of its name in stages/. It can read only the parameters and manifests listed here.
# Its file in data/plan holds its parameters, and the hashes of its code, libraries, raw data and models.
# A section is under `params` of one stage, and under `meta.reads` of the others that read it. DVC copies `params`
# into dvc.lock, which it parses and writes again after every stage.
stages:
  preflight:
    desc: Check the config and the store; hash each stage's files and code
    cmd: python -m corpusmill.run preflight || sh conf/check_python.sh
    always_changed: true
    outs: [{data/plan: {persist: true}}]

  synthesize:
    foreach: ${synthesis}
    do:
      desc: Have a model label, rephrase, answer or write, and keep what passes
      cmd: python -m corpusmill.run synthesize@${key}
      params: ["synthesis.${key}", llms]
      meta: {reads: [evals, overlap, redact, extract]}
      deps: ["data/plan/synthesize@${key}.json"]
      outs:
        - data/synthesize/${key}: {persist: true}
        - data/replies/synthesize/${key}: {persist: true}
      metrics:
        - reports/synthesis/${key}.json: {cache: false}

  # These stages read text, shard by shard. No threshold reaches them.
  extract:
    foreach: ${sources}
    do:
      desc: Read raw files into records. Not yet redacted, so never pushed
      cmd: python -m corpusmill.run extract@${key}
      params: ["sources.${key}", extract]
      deps: ["data/plan/extract@${key}.json", data/synthesize]
      outs: [{"data/extract/${key}": {push: false}}]
  clean:
    desc: Give each record its id; normalise, strip junk lines and redact
    cmd: python -m corpusmill.run clean
    params: [clean, redact]
    meta: {reads: [sources]}
    deps: [data/plan/clean.json, data/extract]
    outs: [data/clean]
  measure:
    desc: Identify languages and measure the signals of the rules
    cmd: python -m corpusmill.run measure
    params: [langid, signals]
    deps: [data/plan/measure.json, data/clean/manifest.json]
    outs: [data/measure]
  sign:
    desc: Hash each document's URL, content and shingles
    cmd: python -m corpusmill.run sign
    params: [minhash]
    deps: [data/plan/sign.json, data/clean/manifest.json]
    outs: [data/sign]
  tokenize:
    desc: Turn text into token ids
    cmd: python -m corpusmill.run tokenize
    params: [tokenizer]
    deps: [data/plan/tokenize.json, data/clean/manifest.json]
    outs: [data/tokenize]
  overlap:
    desc: Find the n-grams shared with each evaluation set
    cmd: python -m corpusmill.run overlap
    params: [evals, overlap]
    meta: {reads: [redact]}
    deps: [data/plan/overlap.json, data/clean/manifest.json]
    outs: [data/overlap]
  train:
    desc: Train the quality classifier, the n-gram model and the likeness to your examples
    cmd: python -m corpusmill.run train
    params: [classifier, perplexity, aim]
    meta: {reads: [evals, overlap, extract, clean, redact, langid]}
    deps: [data/plan/train.json, data/synthesize]
    outs: [data/train]
  score:
    desc: Score junk, quality, topic and format; apply your models and block lists
    cmd: python -m corpusmill.run score
    params: [harm]
    meta: {reads: [classifier, perplexity]}
    deps: [data/plan/score.json, data/clean/manifest.json, data/measure/manifest.json, data/train/manifest.json]
    outs: [data/score]

  # These stages turn stored columns into verdicts. `screen` and `rewrite` read survivors' text, and only when on.
  filter:
    desc: Apply the thresholds
    cmd: python -m corpusmill.run filter
    params: [filter]
    meta: {reads: [sources]}
    deps: [data/plan/filter.json, data/clean/manifest.json, data/measure/manifest.json, data/score/manifest.json]
    outs: [data/filter]
  screen:
    desc: Score the survivors by models too costly for every document
    cmd: python -m corpusmill.run screen
    params: [screen]
    meta: {reads: [sources]}
    deps: [data/plan/screen.json, data/clean/manifest.json, data/measure/manifest.json, data/filter/manifest.json]
    outs: [data/screen]
  decontaminate:
    desc: Drop documents that hold a benchmark item
    cmd: python -m corpusmill.run decontaminate
    params: [decontaminate]
    deps: [data/plan/decontaminate.json, data/clean/manifest.json, data/overlap/manifest.json, data/screen/manifest.json]
    outs: [data/decontaminate]
  dedup:
    desc: Drop URL, exact and near duplicates; last, so that the copy that stays is a clean one
    cmd: python -m corpusmill.run dedup
    params: [dedup]
    meta: {reads: [sources, minhash]}
    deps: [data/plan/dedup.json, data/clean/manifest.json, data/sign/manifest.json, data/decontaminate/manifest.json]
    outs: [data/dedup]
  rewrite:
    desc: Cut repeated paragraphs and benchmark passages from the survivors
    cmd: python -m corpusmill.run rewrite
    params: [rewrite]
    meta: {reads: [sources, redact, decontaminate, dedup, tokenizer]}
    deps:
      - data/plan/rewrite.json
      - data/clean/manifest.json
      - data/sign/manifest.json
      - data/overlap/manifest.json
      - data/decontaminate/manifest.json
      - data/dedup/manifest.json
    outs: [data/rewrite]
  retention:
    desc: Count what was kept and lost, by stage, source, language and rule
    cmd: python -m corpusmill.run retention
    meta: {reads: [sources, filter, screen]}
    deps:
      - data/plan/retention.json
      - data/plan/upstream.json  # what the earlier stages were made from, for `diff`
      - data/clean/manifest.json
      - data/measure/manifest.json
      - data/tokenize/manifest.json
      - data/overlap/manifest.json
      - data/train/manifest.json
      - data/score/manifest.json
      - data/filter/manifest.json
      - data/screen/manifest.json
      - data/rewrite/manifest.json
    outs: [data/retention]
    metrics:  # under `outs`, a committed file would turn the run cache off
      - reports/summary.json: {cache: false}
      - reports/retention.json: {cache: false}
      - reports/retention.md: {cache: false}
      - reports/review/build.json: {cache: false}
      - reports/review/sample.json: {cache: false}
      - reports/review/funnel.json: {cache: false}
      - reports/review/signals.json: {cache: false}

  # These stages make the dataset.
  audit:
    desc: Decode the kept tokens and count benchmark collisions afresh
    cmd: python -m corpusmill.run audit
    meta: {reads: [evals, overlap, redact, decontaminate, dedup, tokenizer]}
    deps:
      - data/plan/audit.json
      - data/clean/manifest.json
      - data/tokenize/manifest.json
      - data/overlap/manifest.json
      - data/rewrite/manifest.json
    outs: [data/audit]
  mix:
    desc: Plan which documents are used, how often, in which phase and order
    cmd: python -m corpusmill.run mix
    params: [mix]
    meta: {reads: [sources, aim]}
    deps:
      - data/plan/mix.json
      - data/clean/manifest.json
      - data/measure/manifest.json
      - data/sign/manifest.json
      - data/score/manifest.json
      - data/screen/manifest.json
      - data/rewrite/manifest.json
      - data/retention/manifest.json
    outs: [data/mix]
  pack:
    desc: Write the token files and their manifest
    cmd: python -m corpusmill.run pack
    params: [pack]
    meta: {reads: [mix]}
    deps:
      - data/plan/pack.json
      - data/plan/upstream.json  # the other parameters, for manifest.json
      - data/clean/manifest.json
      - data/tokenize/manifest.json
      - data/rewrite/manifest.json
      - data/retention/manifest.json
      - data/audit/manifest.json
      - data/mix/manifest.json
    outs: [data/dataset, data/pack]
  report:
    desc: Write the HTML report and the dataset card
    cmd: python -m corpusmill.run report
    params: [report, budgets]
    meta: {reads: [proxies, sources, redact, filter, screen, mix]}
    deps:
      - data/plan/report.json
      - data/plan/upstream.json  # with the next two, every parameter of the build
      - data/plan/mix.json
      - data/plan/pack.json
      - data/clean/manifest.json
      - data/measure/manifest.json
      - data/overlap/manifest.json
      - data/score/manifest.json
      - data/filter/manifest.json
      - data/screen/manifest.json
      - data/dedup/manifest.json
      - data/rewrite/manifest.json
      - data/retention/manifest.json
      - data/mix/manifest.json
      - data/pack/manifest.json
      - data/dataset/manifest.json
      - data/instruct
      - reports/proxy
    outs: [data/report]
    metrics:
      - reports/mixture.json: {cache: false}
      - reports/review/dataset.json: {cache: false}

  # These stages run once for each entry of a map that is empty by default.
  proxy:
    foreach: ${proxies}
    do:
      desc: Train small models, or your own, to score the data or to learn the domains' weights
      cmd: python -m corpusmill.run proxy@${key}
      params: ["proxies.${key}"]
      meta: {reads: [sources, evals, redact, mix]}
      deps:
        - data/plan/proxy@${key}.json
        - data/extract
        - data/clean/manifest.json
        - data/score/manifest.json
        - data/rewrite/manifest.json
        - data/retention/manifest.json
        - data/mix/manifest.json
        - data/dataset/manifest.json
      outs: ["data/proxy/${key}"]
      metrics: [{"reports/proxy/${key}.json": {cache: false}}]
      plots: [{"reports/proxy/${key}.csv": {cache: false, template: conf/plots/proxy.json, x: step, y: value}}]
  instruct:
    foreach: ${instruct}
    do:
      desc: Import, check, judge, select and export one set of conversations
      cmd: python -m corpusmill.run instruct@${key}
      params: ["instruct.${key}", llms]
      meta: {reads: [evals, overlap, decontaminate, redact, langid, tokenizer]}
      deps: ["data/plan/instruct@${key}.json", data/synthesize]
      outs:
        - data/instruct/${key}: {persist: true}  # so the stage, and not DVC, replaces it, and spares a user's files
        - data/replies/instruct/${key}: {persist: true}
        - reports/instruct/${key}.md: {cache: false}
      metrics:
        - reports/instruct/${key}.json: {cache: false}

plots:
  - Funnel: {template: conf/plots/funnel.json, x: stage, y: {reports/review/funnel.json: documents}}
  - Signals: {template: conf/plots/signals.json, x: value, y: {reports/review/signals.json: kept}}
