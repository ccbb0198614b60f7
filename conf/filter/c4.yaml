# @package _global_
# C4's line and page rules (Raffel et al. 2020, arXiv 1910.10683). Name its bad words in `signals.bad_words`.
clean:
  lines:
    remove_citations: true
    end_punctuation: true
    min_words: 3
    max_word_length: 1000
    remove_matching:
    - (?i)javascript
    - (?i)terms of use|privacy policy|cookie policy|uses? cookies|use of cookies
signals:
  prose_only: false
filter:
  languages: null
  min_language_score: null
  min_language_share: null
  min_characters: null
  max_characters: null
  min_words: null
  max_words: null
  min_words_before_edits: null
  max_removed_words: null
  max_garbled: null
  max_encoded: null
  max_html: null
  max_angle_brackets: null
  max_braces: 0
  max_templates: null
  alpha_ratio: null
  max_digits: null
  max_ad_density: null
  max_banned_phrases: null
  max_lorem_ipsum: 0
  max_bad_word_density: 0.05
  max_bad_words: 0
  max_duplicate_paragraphs: null
  max_duplicate_paragraph_characters: null
  max_duplicate_lines: null
  max_duplicate_line_characters: null
  max_top_2_gram: null
  max_top_3_gram: null
  max_top_4_gram: null
  max_duplicate_5_grams: null
  max_duplicate_6_grams: null
  max_duplicate_7_grams: null
  max_duplicate_8_grams: null
  max_duplicate_9_grams: null
  max_duplicate_10_grams: null
  max_repeated_text: null
  min_word_length: null
  max_word_length: null
  max_hashes: null
  max_ellipses: null
  max_bullet_lines: null
  max_ellipsis_lines: null
  min_alpha_words: null
  min_stop_words: null
  min_sentences: 5
  min_sentence_lines: null
  min_punctuated_lines: null
  max_short_lines: null
  max_repeated_line_characters: null
  max_line_breaks: null
  max_fragments: null
  max_generated: 0
  max_minified: 0.5
  max_line_length: null
  max_mean_line_length: 200.0
  min_alphanumeric: 0.25
  blocked_domain: 0
  blocked_url: 0
  max_nsfw: 0.5
  max_toxic: 0.5
  min_quality: null
  top_quality: null
  min_perplexity: null
  max_perplexity: null
  min_perplexity_percentile: null
  max_perplexity_percentile: null
  perplexity_buckets: null
  fineweb2_limits: false
