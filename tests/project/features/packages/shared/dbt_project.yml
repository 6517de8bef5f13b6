name: shared
