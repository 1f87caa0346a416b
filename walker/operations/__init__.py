"""All that can be done to one workspace. The command, the library and cascades all call these.

An operation is a function of three things. A `Workspace` says where: a root module, its state and its environment.
`Options` says what is asked, as plain data. A `FrontEnd` stands for whoever asked: it is shown progress and plans, and
answers questions. The operation gathers the variables, takes the lock, runs the engine, and adds its warnings to the
workspace's collector.

| module | operations |
| --- | --- |
| `preparing` | setting up the backend, installing and listing modules and providers, and logging in |
| `plan` | validate and plan |
| `watch` | planning again each time that a file is saved |
| `generation` | a plan that first writes the resource blocks that import blocks lack |
| `apply` | applying a saved plan, planning and applying in rounds, and refreshing |
| `state` | import, and the edits of `walker state` and `taint` |
| `inspection` | evaluating expressions, and tracing values |
| `named_workspaces` | copying a state into, and deleting, one of a backend's workspaces |

A new flag is a field of `Options`, read here or in the engine, and named once in `flags` and once in `api`.
"""
