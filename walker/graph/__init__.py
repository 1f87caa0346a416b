"""Graph and walk. Nothing here knows of Terraform.

A `Graph` holds nodes and what each waits for. `walk` runs one with a bounded number of workers, which ask a `Schedule`
for the next node and tell it how each ended. A node may return more nodes, which become a nested level of the same
schedule. `pools` add limits on some of the nodes, and an `adaptive` limit follows their latency. `events` report
progress, and a `WalkResult` says what went wrong.
"""
