title: Cholec80
home: https://github.com/CAMMA-public/TF-Cholec80
licence: CC BY-NC-SA 4.0
# The frame release, or the videos themselves.
images: (?:.*/)?(?P<video>video\d+)(?:_(?P<name>\d+))?
split: {val: 33-40, test: 41-80}
numbering: cholec
