"""From records and receipts to ranked boards. Nothing here scores outputs or reads data.

`leaders.rank` is the one rule for ranks, ties and who leads. `standings` brings it a repository's rows.
"""
