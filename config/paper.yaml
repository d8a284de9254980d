# The plain method of the paper, for any study. Name it last: --configfile mine.yaml config/paper.yaml
translate: {blend: false, finish: false}
downstream: {second_phases: [real]}
