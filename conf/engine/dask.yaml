# A Dask cluster: see docs/cluster.md. Add -S engine.scheduler=tcp://HOST:8786 if it is on another machine.
workers: null
scheduler: tcp://127.0.0.1:8786
store: null
