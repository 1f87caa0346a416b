"""Validating and planning: the walks that change nothing.

`Validator` evaluates each block once, with variables, keys and objects unknown. `Planner` then walks the real
instances, after `moves` has given stored objects their new addresses. Its subclasses in `modes` are the kinds of plan.
Each treats an object in its own way, from the steps in `refresh` and `managed`, and writes to a `PlanDraft`.
`read_ahead` and `head_start` do some of those steps before their turn, so that the permits go to waiting on services.
"""
