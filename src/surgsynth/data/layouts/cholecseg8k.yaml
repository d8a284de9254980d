title: CholecSeg8k
home: https://www.kaggle.com/datasets/newslab/cholecseg8k
licence: CC BY-NC-SA 4.0
# Only the watershed mask is complete.
ignore: .*_endo(?:_color)?_mask
images: (?:.*/)?(?P<video>video\d+)_(?P<run>\d+)/frame_(?P<name>\d+)_endo
masks: (?:.*/)?(?P<video>video\d+)_(?P<run>\d+)/frame_(?P<name>\d+)_endo_watershed_mask
# Decimal pixel values. Published tables print them as if they were hexadecimal.
labels:
  background: 50
  abdominal_wall: 11
  liver: 21
  gastrointestinal_tract: 13
  fat: 12
  grasper: 31
  connective_tissue: 23
  blood: 24
  cystic_duct: 25
  hook: 32
  gallbladder: 22
  hepatic_vein: 33
  ligament: 5
# The set has no official split; this one is surgsynth's.
split: {val: [17, 52], test: [12, 20, 48, 55]}
numbering: cholec
