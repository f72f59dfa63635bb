# The layer that `dsh plugin add` puts into a profile.
- insert:
    - id: evalmesh
      name: evalmesh/dsh
