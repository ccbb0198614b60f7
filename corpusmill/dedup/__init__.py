"""URL, exact and near duplicates: hashes for every document, then one greedy pass over the candidates."""
