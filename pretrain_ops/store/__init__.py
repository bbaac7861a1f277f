"""An output folder: content keys, finished shards, builds and their manifests.

Later releases may change all of `store/`, which holds:

    records/               finished record files by key, each with a sidecar and any index
    index/                 the document index
    epochs/                the inputs and shares of a shuffle, for its workers
    scans/                 where each corpus file may be cut, so that it is read once
    measures/, curated/    what each step of curation measured in each block, and what was decided from that
    duplicates/, leaks/    each deduplicator's matches; samples of train's n-grams, and what they found
    dropped/               the files of the latest dropped table
    prepared/, exports/    what was found in a whole labelled corpus, and what each export was made of
    text/                  text that was decoded or uploaded, by content; during a build, unpacked audio or video
    downloads/             files from the web, a folder for each
    tokenizers/, sdists/   tokenizers and the package's code, by content
    work/                  Beam's lists of work, their results, and the ids of running jobs
    results/, pointers/    what Airflow's tasks hand to each other
    trainings/, history/   which trainings have finished; each build's publications, receipt and spare manifest
    purged.json            hashes of what purge has taken down, which is never stored again
    pins/, hold.json       the pinned builds, and the build at which a rollback holds LATEST
    running/, claims/,
      unfinished/          what is under way or being read, for gc
    *-status.json          progress, for the UI
"""
