"""The proof that a rewrite computes what the original did. It knows nothing of the passes.

`table` says which proof each pass must meet, and each proof opens with its rules:

    values           prefetch, pin, recompute, reload, park; `lanes` and `outlining` end in it
    lanes            coalesce
    literals         tabulate
    load_order       unreached
    outlining        outline
    promotion        promote
    read_only        restrict
    sharing          share
    shortcuts        divide, with `expressions` and the lemmas of `newton`
    specialisation   specialise and widen, with `versions`
    split            a kernel cut in two

The other files serve several proofs. Where one repeats an analysis of `rewrite`, that is on
purpose: a fault would have to be made twice.
"""
