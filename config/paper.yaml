# SurgicaL-CD as published. Name it after a study: --configfile config/config.yaml config/paper.yaml
distill: {adversarial_weight: 0}
autoencoder: {enabled: false}
translate: {blend: false}
downstream: {second_phases: [real]}
