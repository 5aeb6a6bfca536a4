"""Source, PTX and machine code lined up as plain records, for `regwise show`."""
