"""Planning again each time that a file is saved.

Each plan is a whole, ordinary one of the files as they are then, so nothing has to work out what an edit reaches.
What makes it quick is in `providers`: they stay up between plans, and a request that one has answered before is
answered from memory. So objects are refreshed once, and a provider is asked to plan only the instances whose arguments
have changed. `named_files` says when such an answer is out of date, and `loop` waits for the saves.
"""
