"""The records that the other packages pass around, and their versioned file formats. No logic.

- What goes in: a `kernel`, a `plan` with its `passes`, and a `recording`.
- What a command returns, and prints as JSON: `report` with its `finding`s and `occupancy`,
  `listing`, `fit`, `split`, `scan`, `diff`, `check`, `profile`, `verdict`, `patch` and `diagnosis`.
  Their attributes are public, so a field may be added but never removed or renamed.
- Between packages only: the `names` of values, and the `atlas` that the HTML page draws.
"""
