# Short names for `corpusmill add NAME SHORT_NAME[/PART]`, and layouts for a copy of your own: `--like SHORT_NAME`.
# An entry holds keys of a source. In `path`, {name} is the name as typed and {part} is what follows its slash, or `part`.
# A licence here is that of the collection. The pages and files in it stay under their owners' terms.

CC-MAIN-*:  # a Common Crawl snapshot; parts: warc, wet
  path: https://data.commoncrawl.org/crawl-data/{name}/{part}.paths.gz
  part: warc
  index: true
  kind: warc
  profile: web
  licence: LicenseRef-CommonCrawl-Terms-of-Use
c4:  # parts: en, en.noblocklist, en.noclean, realnewslike
  path: hf://datasets/allenai/c4/{part}/c4-train.*.json.gz
  part: en
  text_field: text
  url_field: url
  date_field: timestamp
  profile: web
  licence: ODC-By-1.0
fineweb:  # parts: sample/10BT, sample/100BT, sample/350BT, data, data/CC-MAIN-2024-10 and so on
  path: hf://datasets/HuggingFaceFW/fineweb/{part}/**/*.parquet
  part: sample/10BT
  text_field: text
  metadata: [dump, language_score]
  profile: web
  licence: ODC-By-1.0
fineweb-edu:  # parts as for fineweb
  path: hf://datasets/HuggingFaceFW/fineweb-edu/{part}/**/*.parquet
  part: sample/10BT
  text_field: text
  metadata: [dump, score, int_score]
  profile: web
  licence: ODC-By-1.0
pile:  # the copy without Books3, BookCorpus2, OpenSubtitles, YouTube subtitles and OpenWebText2; the original is withdrawn
  path: hf://datasets/monology/pile-uncopyrighted/train/*.jsonl.zst
  text_field: text
  metadata: [meta.pile_set_name]
  profile: prose  # it mixes pages, papers and code, which the rules for web pages would drop
  licence: LicenseRef-ThePile-various
refinedweb:
  path: hf://datasets/tiiuae/falcon-refinedweb/data/*.parquet
  text_field: content
  url_field: url
  date_field: timestamp
  metadata: [dump]
  profile: web
  licence: ODC-By-1.0
dolma:  # parts: v1_7, v1_6, v1_6-sample. Its lists name files at olmo-data.org
  path: hf://datasets/allenai/dolma/urls/{part}.txt
  part: v1_7
  index: true
  text_field: text
  metadata: [source]
  profile: prose  # mixed, like the Pile
  licence: ODC-By-1.0
the-stack:  # parts: python, c, rust and so on. Accept its terms on the Hub and set HF_TOKEN
  path: hf://datasets/bigcode/the-stack-dedup/data/{part}/*.parquet
  part: python
  text_field: content
  id_field: hexsha
  licence_field: max_stars_repo_licenses
  metadata: [lang, max_stars_count]
  profile: code
skypile:
  path: hf://datasets/Skywork/SkyPile-150B/data/*.jsonl
  text_field: text
  profile: web
  licence: LicenseRef-Skywork-Community-License
wudao:
  advice: Its publisher asks for a login. Fetch WuDaoCorpora Text from scidb.cn, and unpack it with `unrar x`.
  text_field: content
  metadata: [dataType]
  profile: web
  licence: LicenseRef-WuDaoCorpora-Terms
mnbvc:  # parts: wiki, gov, news and the other folders in its general format
  path: hf://datasets/liwu/MNBVC/{part}/**/*.jsonl.gz
  part: wiki
  text_field: 段落.内容
  profile: prose
  licence: LicenseRef-MNBVC-unreviewed  # its makers state that they do not review the copyright of what they collect
