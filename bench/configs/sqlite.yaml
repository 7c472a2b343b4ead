# A layer that keeps the store in a file beside the config.
store: {file: store/bench.db}
