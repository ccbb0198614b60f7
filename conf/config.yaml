# Values belong in params.yaml. This file only tells Hydra to merge the selected presets over them.
defaults:
  - params
  - recipe: null
  - filter: null
  - dedup: null
  - tokenizer: null
  - mix: null
  - pack: null
  - engine: null
  - _self_
hydra:
  searchpath: ["file://."]
