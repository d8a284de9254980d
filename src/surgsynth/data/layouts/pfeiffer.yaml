title: Simulated scenes of Pfeiffer et al. 2019
home: http://opencas.dkfz.de/image2image/
licence: see the data set's own terms
ignore: (?:.*/)?style(?:rnd|FromCholec80)/.*
images: (?:.*/)?(?P<video>[^/]+)/inputs/img(?P<name>[^/]+)
masks: (?:.*/)?(?P<video>[^/]+)/labels/lbl(?P<name>[^/]+)
# Unconfirmed: two series of greys circulate, and the lower one's meaning is inferred from the
# higher. Look at the sheet from `surgsynth check` before training.
labels:
  background: 0
  liver: {any: [26, 89]}
  gallbladder: {any: [51, 124]}
  abdominal_wall: {any: [77, 149]}
  fat: {any: [102, 170]}
  ligament: {any: [128, 188]}
  tool: {any: [153, 179, 203, 218]}
