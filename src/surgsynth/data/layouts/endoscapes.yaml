title: Endoscapes
home: https://github.com/CAMMA-public/Endoscapes
licence: CC BY-NC-SA 4.0
# `all` holds links to the frames, and `insseg` their instances.
ignore: (?:.*/)?(?:all|insseg)/[^/]+
# The download has frames again under train_seg, 12_5/train_0, 25/train_0 and so on.
repeats: true
exclude:
  153_32700.png: its gallbladder is coded as a tool, and its tools as 7
images: (?:.*/)?(?P<video>\d+)_(?P<name>\d+)
masks: (?:.*/)?(?:masks|semseg)/(?P<video>\d+)_(?P<name>\d+)
every_image_has_mask: false
labels:
  background: 0
  cystic_plate: 1
  hepatocystic_triangle: 2
  cystic_artery: 3
  cystic_duct: 4
  gallbladder: 5
  tool: 6
split: {val: 121-161, test: 162-201}
numbering: endoscapes
# Unconfirmed: taken from two transcriptions of CAMMA's table of overlaps.
same_patient:
  1: cholec 67
  2: cholec 68
  3: cholec 70
  4: cholec 71
  7: cholec 72
  10: cholec 96
  33: cholec 110
  121: cholec 66
  127: cholec 103
