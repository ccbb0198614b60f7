sources:
  web:
    path: sample/web
    kind: null
    encoding: null
    split_bytes: null
    exclude: []
    max_files: null
    domain: web
    profile: web
    licence: null
    priority: 0
    reference: false
  encyclopedia:
    path: sample/encyclopedia
    kind: null
    text_field: null
    id_field: null
    url_field: null
    date_field: null
    title_field: null
    licence_field: null
    metadata: []
    encoding: null
    split_bytes: null
    exclude: []
    max_files: null
    domain: encyclopedia
    profile: prose
    licence: null
    priority: 0
    reference: false
  books:
    path: sample/books
    kind: null
    encoding: null
    separator: null
    unwrap: true
    split_bytes: null
    exclude: []
    max_files: null
    domain: books
    profile: prose
    licence: null
    priority: 0
    reference: false
  code:
    path: sample/code
    kind: text
    encoding: null
    separator: null
    unwrap: true
    split_bytes: null
    exclude: []
    max_files: null
    domain: code
    profile: code
    licence: null
    priority: 0
    reference: false
  maths:
    path: sample/maths
    kind: null
    text_field: null
    id_field: null
    url_field: null
    date_field: null
    title_field: null
    licence_field: null
    metadata: []
    encoding: null
    split_bytes: null
    exclude: []
    max_files: null
    domain: maths
    profile: math
    licence: null
    priority: 0
    reference: false
evals:
  quiz:
    path: sample/evals
    fields: null
    encoding: utf-8
    header_row: null
    exclude: []
aim: {}
extract:
  html: corpusmill
  trafilatura: markdown
  drop_opted_out: true
clean:
  mojibake: true
  unicode: NFC
  control_characters: true
  white_space: true
  boilerplate: true
  menus: true
  lines:
    remove_citations: false
    end_punctuation: false
    min_words: null
    max_word_length: null
    remove_matching: null
  custom: {}
redact:
  email: true
  phone: true
  ip: true
  card: true
  iban: true
  resident_id: true
  ssn: true
  api_key: true
  private_key: true
  placeholder: '[KIND]'
langid:
  model: cld2
  sample: true
signals:
  prose_only: true
  banned_phrases:
  - click here
  - buy now
  - lorem ipsum
  - 点击这里
  - 立即购买
  ad_phrases:
  - standard
  bad_words: []
  fineweb2_files: []
  custom: {}
minhash:
  unit: word
  ngram: null
  permutations: 128
  seed: 1
tokenizer:
  name: gpt2
  end_token: null
overlap:
  ngram: 13
  min_words: 8
  max_items: 10
classifier:
  split: spaces
  lowercase: false
  model: null
  label: null
  languages: []
  labels: []
  grade_field: null
  text_field: null
  from_scratch: false
  positive:
  - sample/encyclopedia
  negative:
  - sample/training
  megabytes: 10.0
  seed: 0
perplexity:
  text:
  - sample/encyclopedia
  order: 5
  min_count: 2
  megabytes: 10.0
  models: {}
harm:
  block_lists: []
  categories: []
  nsfw:
    split: spaces
    lowercase: false
    model: null
    label: null
    languages: []
  toxic:
    split: spaces
    lowercase: false
    model: null
    label: null
    languages: []
filter:
  languages: null
  min_language_score: null
  min_language_share: null
  min_characters: 100
  max_characters: null
  min_words: 20
  max_words: null
  min_words_before_edits: null
  max_removed_words: null
  max_garbled: 0.03
  max_encoded: 0.5
  max_html: 0.15
  max_angle_brackets: null
  max_braces: 0.03
  max_templates: 0.05
  alpha_ratio: 0.6
  max_digits: 0.8
  max_ad_density: 0.03
  max_urls: null
  max_banned_phrases: null
  max_lorem_ipsum: null
  max_bad_word_density: 0.05
  max_bad_words: null
  max_duplicate_paragraphs: null
  max_duplicate_paragraph_characters: null
  max_duplicate_lines: null
  max_duplicate_line_characters: 0.3
  max_top_2_gram: 0.3
  max_top_3_gram: 0.4
  max_top_4_gram: null
  max_duplicate_5_grams: 0.45
  max_duplicate_6_grams: null
  max_duplicate_7_grams: null
  max_duplicate_8_grams: null
  max_duplicate_9_grams: null
  max_duplicate_10_grams: 0.35
  max_repeated_text: 0.6
  min_word_length: null
  max_word_length: null
  max_hashes: null
  max_ellipses: null
  max_bullet_lines: null
  max_ellipsis_lines: null
  min_alpha_words: null
  min_stop_words: null
  min_sentences: null
  min_sentence_lines: null
  min_punctuated_lines: null
  max_short_lines: null
  max_repeated_line_characters: null
  max_line_breaks: null
  max_fragments: 0.8
  max_generated: 0
  max_minified: 0.5
  max_line_length: null
  max_mean_line_length: 200.0
  min_alphanumeric: 0.25
  blocked_domain: 0
  blocked_url: 0
  licences: null
  max_redactions: null
  max_omitted: null
  max_nsfw: 0.5
  max_toxic: 0.5
  max_spam: 0.5
  max_no_prose: 0.5
  max_wall: 0.5
  topics: null
  exclude_topics: null
  formats: null
  exclude_formats: null
  min_quality: 0.2
  top_quality: null
  min_perplexity: null
  max_perplexity: 1000.0
  min_perplexity_percentile: null
  max_perplexity_percentile: null
  perplexity_buckets: null
  custom: {}
  metadata: {}
  fineweb2_limits: false
  by_profile: {}
  by_language: {}
  by_source: {}
screen:
  nsfw:
    model: null
    label: null
    languages: []
    windows: 1
  max_nsfw: 0.5
  toxic:
    model: null
    label: null
    languages: []
    windows: 1
  max_toxic: 0.5
  quality:
    model: null
    label: null
    languages: []
    windows: 1
  min_quality: null
  top_quality: null
  by_profile: {}
  by_language: {}
  by_source: {}
  custom: {}
decontaminate:
  action: drop
  min_bytes: 5000
  margin_bytes: 200
  max_passages: 10
dedup:
  url: true
  exact: true
  threshold: 0.8
  check: signature
  recall: 0.95
  bands: null
  rows: null
  scope: all
rewrite:
  repeated: null
  max_documents: 1
  min_bytes: 30
  profiles:
  - web
  - prose
mix:
  weights:
    web: null
    encyclopedia: null
    books: null
    code: null
    maths: null
  temperature: 1.0
  languages: {}
  language_temperature: 1.0
  weights_by: {}
  max_epochs:
    web: null
    encyclopedia: null
    books: null
    code: null
    maths: null
  tokens: null
  validation: 0.005
  seed: 0
  favour:
    by: null
    steps: []
  anneal:
    share: 0.0
    weights:
      web: null
      encyclopedia: null
      books: null
      code: null
      maths: null
    at_least: {}
pack:
  format: nanogpt
  plugin: null
  layout: stream
  length: 2048
  file_tokens: null
llms: {}
synthesis: {}
instruct:
  sft:
    sources:
      tasks:
        prompt_field: null
        response_field: null
        rejected_field: null
        label_field: null
        score_field: null
        system_field: null
        input_field: null
        reasoning_field: null
        role_field: null
        content_field: null
        roles: {}
        html: null
        encoding: null
        header_row: null
        path: sample/instruct/tasks.json
        model: null
        domain: null
        reasoning: true
        priority: 0
      chats:
        prompt_field: null
        response_field: null
        rejected_field: null
        label_field: null
        score_field: null
        system_field: null
        input_field: null
        reasoning_field: null
        role_field: null
        content_field: null
        roles: {}
        html: null
        encoding: null
        header_row: null
        path: sample/instruct/chats.jsonl
        model: null
        domain: null
        reasoning: true
        priority: 0
    validation: 0.005
    clean:
      custom: {}
    signals:
      prose_only: true
      banned_phrases:
      - click here
      - buy now
      - lorem ipsum
      - 点击这里
      - 立即购买
      ad_phrases:
      - standard
      bad_words: []
      fineweb2_files: []
      custom: {}
      roles:
      - user
      - assistant
    checks:
      cut_off: true
      refusal: true
      missing_input: true
      wrong_language: true
      model_identity: true
      redacted_answer: true
      undeclared_tool: true
      invalid_arguments: true
      broken_format: true
      labelled_bad: true
      max_turns: 200
      max_tokens: null
      exact_duplicates: true
      near_duplicates: 0.8
    filter:
      custom: {}
      by_language: {}
      by_source: {}
    screen:
      custom: {}
    judge:
      llms: []
      min_score: 6.0
      min_safety: 6.0
      min_accuracy: 5.0
      min_helpfulness: 4.0
      min_fluency: 4.0
      rubric: null
      compare: true
      probes: 30
      max_tokens: 300
    ratings:
      path: null
      min_rating: 2.0
    select:
      count: 16
      quality_weight: 0.5
      quotas: {}
      embedding: hashed
    export:
      format: messages
      inline_reasoning: null
      turn_weights: false
      tokenizer: null
      template: null
      date: '2025-01-01'
budgets:
  min_retention: null
  min_source_retention: {}
  min_language_retention: {}
  max_token_change: null
  no_contamination: true
report:
  kept_documents: 100
  dropped_documents: 5
  characters: 4000
  seed: 0
proxies: {}
engine:
  workers: null
  scheduler: null
  store: null
