# The plain method of the paper, for any study. Name it last: --configfile mine.yaml config/paper.yaml
distill: {adversarial_weight: 0}
autoencoder: {enabled: false}
translate: {blend: false}
downstream: {second_phases: [real]}
