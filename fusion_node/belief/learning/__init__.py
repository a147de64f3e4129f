"""Belief functions learned from tables of vague observations, after Klopotek, "On Marginally Correct Approximations
of Dempster-Shafer Belief Functions from Data".

    cells, table, read      set-valued cells; a table's mass function; tables from files
    rows, greedy, optimal   Cano conditionals by the cover and safe rules, and their quality q
    bounded                 the Cano conditional that keeps most belief while staying correct under evidence
    polytree, network       which conditionals a target needs; fitting them
    model, reasoner, audit  the stored model; answers from it; how those compare with the table's
    detector                a model as a source of yes, no and don't know

`fusion_node.belief` has the public names. `rows` explains the notation that the fitting modules share.
"""
