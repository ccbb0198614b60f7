"""Cleaned text and URLs -> the hashes and signatures that duplicates are found by."""

from corpusmill.build.stage import Stage
from corpusmill.dedup.minhash import sign
from corpusmill.dedup.urls import hash_urls
from corpusmill.tables.cleaned import TEXTS
from corpusmill.tables.duplicates import CONTENT_HASHES, HASHES, SIGNATURES, URL_HASHES
from corpusmill.tables.records import CATALOG


def run(stage: Stage) -> None:
    texts = stage.input("clean", TEXTS).only("text")
    contents, signatures = stage.map(sign, texts, into=[CONTENT_HASHES, SIGNATURES], settings=stage.config.minhash)
    [urls] = stage.map(hash_urls, stage.input("clean", CATALOG).only("url"), into=[URL_HASHES])
    stage.publish(stage.write(HASHES, urls.read().hstack(contents.read())), signatures)
