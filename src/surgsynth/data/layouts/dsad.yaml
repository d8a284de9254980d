title: Dresden Surgical Anatomy Dataset
home: https://pmc.ncbi.nlm.nih.gov/articles/PMC9837071
licence: see the data set's own terms
# The multi-organ subset, with one binary mask per organ. Unconfirmed against a download.
images: (?:(?:.*/)?multilabel/)?(?P<video>\d+)/image(?P<name>\d+)
masks: (?:(?:.*/)?multilabel/)?(?P<video>\d+)/mask(?P<name>\d+)_(?P<label>\w+)
labels:
  background: 0
  abdominal_wall: 1
  colon: 2
  liver: 3
  pancreas: 4
  small_intestine: 5
  spleen: 6
  stomach: 7
split:
  val: [3, 21, 26]
  test: [2, 7, 11, 13, 14, 18, 20, 32]
numbering: dsad
