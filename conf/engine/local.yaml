# All cores of this machine, and a store in the workspace.
workers: null
scheduler: null
store: null
