"""Provider binaries, driven over gRPC.

`provider.PluginProvider` is a `Provider` like any other. It turns each request into the fields of a message (`fields`,
`schemas`, and `salvage` for a reply that does not decode), unless `schema_cache` or `validation_cache` has the answer.
Its `client` starts the `process` on the first call, makes the `handshake`, and talks through a `channel`, over `http2`
(with its `header_codecs`) and mutual `tls`. `wire` lists the protocol's messages. For debugging, `provider_log` passes
on what a provider prints, and a `reattached` provider is one that is running already.

`process_group` keeps a provider, or any other program that walker starts, apart from walker's signals and from
outliving it. `terminal_loan` lets such a program prompt all the same.
"""
