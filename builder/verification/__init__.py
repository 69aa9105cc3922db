"""From the outputs that a record names to a receipt of what they score.

`inventory` lists what there is to verify, `store` reads and writes the repository's receipts, and `scheduler` computes
new ones. `outcomes` joins them for a build, which keeps what it computes in the cache.
"""
