"""An output folder: content keys, finished shards, builds and their manifests."""
